#include "pipeline/arrays/parallel.hpp"

#include <omp.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <vector>

namespace imk {

void unpin_this_thread() {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> cores(static_cast<std::size_t>(omp_get_place_num_procs(place)));
    omp_get_place_proc_ids(place, cores.data());
    for (const int core : cores) CPU_SET(core, &mask);
  }
  if (CPU_COUNT(&mask) > 0) sched_setaffinity(0, sizeof mask, &mask);
}

void unpin_threads() {
  if (omp_get_num_places() == 0) return;
#pragma omp parallel
  unpin_this_thread();
}

void set_thread_count(std::size_t threads) { omp_set_num_threads(static_cast<int>(threads)); }

std::size_t thread_count() { return static_cast<std::size_t>(omp_get_max_threads()); }

std::size_t thread_number() { return static_cast<std::size_t>(omp_get_thread_num()); }

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& body) {
  std::atomic<std::size_t> next = 0;
  const auto step = [&] {
    const std::size_t i = next++;
    if (i < count) body(i);
    return i < count;
  };
  if (count > 0) parallel_while(step, count);
}

void parallel_while(const std::function<bool()>& step, std::size_t most_threads) {
  const std::size_t threads = most_threads == 0 ? thread_count() : std::min(most_threads, thread_count());
  if (threads == 1) {
    while (step()) {
    }
    return;
  }
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
#pragma omp parallel num_threads(threads)
  try {
    while (!failed && step()) {
    }
  } catch (...) {
    if (!failed.exchange(true)) failure = std::current_exception();
  }
  if (failure) std::rethrow_exception(failure);
}

void with_idle_threads(std::size_t count, const std::function<void(std::size_t)>& body) {
  if (count < 2 || omp_in_parallel() == 0) return parallel_for(count, body);
  std::exception_ptr failure;
#pragma omp taskloop num_tasks(std::min(count, 4 * thread_count())) shared(body, failure)
  for (std::size_t i = 0; i < count; ++i) {
    try {
      body(i);
    } catch (...) {
#pragma omp critical
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace imk

#include "pipeline/arrays/parallel.hpp"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>

namespace imk {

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

}  // namespace imk

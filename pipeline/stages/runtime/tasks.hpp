#pragma once

#include <functional>
#include <mutex>

#include "pipeline/stages/runtime/job.hpp"

namespace imk {

struct Tasks {
  std::string title;
  std::vector<double> costs;  // relative; one for each task
  // For tasks that are too large to run on every thread of a node at once. 0 is no limit.
  std::size_t at_once_per_node = 0;
  // If set, all ranks call this together after every few tasks, and after the last.
  std::function<void()> between_waves;
};

// Collective. Runs each task once, on some thread of some rank.
void run_tasks(Job& job, const Tasks& tasks, const std::function<void(std::size_t)>& body);

// The same, and every rank gets every task's result.
template <class Result>
std::vector<Result> map_tasks(Job& job, const Tasks& tasks, const std::function<Result(std::size_t)>& body) {
  std::mutex mutex;
  io::Bytes mine;
  run_tasks(job, tasks, [&](std::size_t task) {
    const Result result = body(task);
    const std::lock_guard lock(mutex);
    io::append(mine, task);
    io::append(mine, result);
  });
  if (job.world.size() > 1) mine = job.world.all_gather(mine);
  std::vector<Result> results(tasks.costs.size());
  for (std::span<const std::byte> rest = mine; !rest.empty();) {
    std::size_t task = 0;
    io::take(rest, task);
    io::take(rest, results[task]);
  }
  return results;
}

inline Tasks equal_tasks(std::string title, std::size_t count) { return {std::move(title), std::vector(count, 1.0)}; }

}  // namespace imk

#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "mpi/communicator/serialization.hpp"
#include "pipeline/arrays/matrix.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

constexpr std::size_t kTasksPerThreadInWave = 16;

struct Tasks {
  std::string title;
  std::vector<double> costs;  // relative; one for each task
  // The node of each task. If empty, tasks are dealt over all nodes by their costs, and a slow node's go to others.
  Indices nodes;
  // If set, all ranks call this together after each wave of tasks.
  std::function<void()> between_waves;
};

inline Tasks equal_tasks(std::string title, std::size_t count) { return {std::move(title), std::vector(count, 1.0)}; }

// A node for each task, among the first `nodes`, so that each has work in proportion to its threads.
Indices assign_to_nodes(const Job& job, std::span<const double> costs, std::size_t nodes);
// The tasks that `Tasks::nodes` gives to this node, ascending.
Indices tasks_of_node(const Job& job, const Tasks& tasks);

// A node's tasks, which its ranks and threads take in turn as they come free. Once another node has run out, a node
// that has many left stops taking them, so that they can be dealt again.
class TaskQueue {
 public:
  // Collective. The ranks of a node give the same `order` of some of the tasks.
  TaskQueue(Job& job, const Tasks& tasks, Indices order);
  // For any thread.
  std::optional<std::size_t> take();
  // Collective, once `take` has given nothing. Deals what is left to all nodes, by the pace that each has shown.
  // False if nothing is left.
  bool rebalance();

 private:
  Job& job_;
  const Tasks& tasks_;
  Indices order_;
  bool movable_;
  double cost_done_ = 0;  // by this node
};

// Collective. Runs each task once, on some thread of some rank.
void run_tasks(Job& job, const Tasks& tasks, const std::function<void(std::size_t)>& body);

// The same, and the first rank gets every task's result.
template <class Result>
std::vector<Result> map_tasks(Job& job, const Tasks& tasks, const std::function<Result(std::size_t)>& body) {
  std::mutex mutex;
  std::vector<std::pair<std::size_t, Result>> own;
  run_tasks(job, tasks, [&](std::size_t task) {
    Result result = body(task);
    const std::lock_guard lock(mutex);
    own.emplace_back(task, std::move(result));
  });
  std::vector<Result> results(job.world.is_root() ? tasks.costs.size() : 0);
  for (auto& [task, result] : job.world.gather(std::move(own))) results[task] = std::move(result);
  return results;
}

}  // namespace imk

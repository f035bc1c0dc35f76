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

// A list of independent tasks, which run_tasks balances over the nodes, ranks and threads of a job.
struct Tasks {
  std::string title;
  std::vector<double> costs;  // relative; one for each task
  // The node of each task. If empty, tasks are assigned by cost, and a slow node's tasks move to other nodes.
  Indices nodes;
  // If set, tasks run in waves of a few per thread, and all ranks call this function together after each wave.
  std::function<void()> between_waves;
};

inline Tasks equal_tasks(std::string title, std::size_t count) { return {std::move(title), std::vector(count, 1.0)}; }

// A node for each task, among the first `nodes`, so that each has work in proportion to its threads.
Indices assign_to_nodes(const Job& job, std::span<const double> costs, std::size_t nodes);
// The tasks that are assigned to this node, ascending.
Indices tasks_of_node(const Job& job, const Tasks& tasks);

// A node's tasks, which its ranks and threads take as they come free. Once another node has run out of tasks, a node
// with more tasks than threads left stops taking them, so that `rebalance` can reassign them.
class TaskQueue {
 public:
  // Collective. The ranks of a node give the same `order` of some of the tasks.
  TaskQueue(Job& job, const Tasks& tasks, Indices order);
  // Thread-safe.
  std::optional<std::size_t> take();
  // Collective, once `take` has returned nothing. Reassigns the remaining tasks to all nodes, in proportion to the work
  // that each node has done. Returns false if no task remains.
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

// Like run_tasks, and gathers the results on the root, in the order of the tasks.
template <class Result>
std::vector<Result> map_tasks(Job& job, const Tasks& tasks, const std::function<Result(std::size_t)>& body) {
  std::mutex mutex;
  std::vector<std::pair<std::size_t, Result>> local;
  run_tasks(job, tasks, [&](std::size_t task) {
    Result result = body(task);
    const std::lock_guard lock(mutex);
    local.emplace_back(task, std::move(result));
  });
  std::vector<Result> results(job.world.is_root() ? tasks.costs.size() : 0);
  for (auto& [task, result] : job.world.gather(std::move(local))) results[task] = std::move(result);
  return results;
}

}  // namespace imk

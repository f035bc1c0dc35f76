#include "pipeline/runtime/tasks.hpp"

#include <algorithm>

#include "mpi/communicator/partition.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/runtime/progress.hpp"

namespace imk {
namespace {

constexpr std::size_t kTasksPerThreadInWave = 16;

struct NodeReport {
  double cost_done = 0;
  Indices left;

  static auto fields(auto& self) { return std::tie(self.cost_done, self.left); }
};

}  // namespace

Indices assign_to_nodes(const Job& job, std::span<const double> costs, std::size_t nodes) {
  return mpi::assign_tasks(costs, std::span(job.node_threads).first(nodes));
}

Indices tasks_of_node(const Job& job, const Tasks& tasks) {
  const Indices nodes = tasks.nodes.empty() ? assign_to_nodes(job, tasks.costs, job.world.nodes()) : tasks.nodes;
  Indices local = first_indices(nodes.size());
  std::erase_if(local, [&](std::size_t task) { return nodes[task] != job.world.node(); });
  return local;
}

TaskQueue::TaskQueue(Job& job, const Tasks& tasks, Indices order)
    : job_(job), tasks_(tasks), order_(std::move(order)), movable_(job.world.nodes() > 1 && tasks.nodes.empty()) {
  job.task_counter.reset();
}

std::optional<std::size_t> TaskQueue::take() {
  const auto threads = static_cast<std::size_t>(job_.node_threads[job_.world.node()]);
  if (movable_ && job_.world.others_wait() && job_.task_counter.taken() + threads < order_.size()) return std::nullopt;
  const std::size_t next = job_.task_counter.take();
  return next < order_.size() ? std::optional(order_[next]) : std::nullopt;
}

bool TaskQueue::rebalance() {
  const std::size_t taken = std::min(job_.task_counter.taken(), order_.size());
  if (!movable_ || !job_.world.allreduce_or(taken < order_.size())) return false;
  for (const std::size_t task : std::span(order_).first(taken)) cost_done_ += tasks_.costs[task];
  std::vector<NodeReport> local;
  if (job_.world.node_rank() == 0)
    local.push_back({cost_done_, {order_.data() + taken, order_.data() + order_.size()}});

  Indices left;
  std::vector<double> speeds;
  for (const NodeReport& report : job_.world.allgather(std::move(local))) {
    left.insert(left.end(), report.left.begin(), report.left.end());
    speeds.push_back(report.cost_done + tasks_.costs[0]);  // a node that had no task yet still gets some
  }
  std::sort(left.begin(), left.end());
  const Indices nodes = mpi::assign_tasks(pick(tasks_.costs, left), speeds);
  order_.clear();
  for (std::size_t i = 0; i < left.size(); ++i) {
    if (nodes[i] == job_.world.node()) order_.push_back(left[i]);
  }
  job_.task_counter.reset();
  return true;
}

void run_tasks(Job& job, const Tasks& tasks, const std::function<void(std::size_t)>& body) {
  Indices order = tasks_of_node(job, tasks);
  // Ranks and threads end together if the small tasks come last.
  std::stable_sort(order.begin(), order.end(), [&](auto a, auto b) { return tasks.costs[a] > tasks.costs[b]; });
  const auto node_threads = static_cast<std::size_t>(job.node_threads[job.world.node()]);
  const std::size_t wave = tasks.between_waves ? kTasksPerThreadInWave * node_threads : order.size();
  Progress progress(job, tasks.title, tasks.costs.size());
  std::size_t done = 0;
  do {
    const auto next = std::span(order).subspan(done, std::min(wave, order.size() - done));
    TaskQueue queue(job, tasks, {next.begin(), next.end()});
    const auto run_one = [&] {
      const auto task = queue.take();
      if (!task) return false;
      body(*task);
      progress.advance();
      return true;
    };
    do {
      parallel_while(run_one);
      progress.finish();
    } while (queue.rebalance());
    done += next.size();
    if (tasks.between_waves) tasks.between_waves();
  } while (tasks.between_waves && job.world.allreduce_or(done < order.size()));
}

}  // namespace imk

#include "pipeline/runtime/tasks.hpp"

#include <algorithm>

#include "mpi/partition.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/runtime/progress.hpp"

namespace imk {
namespace {

std::size_t working_threads(const mpi::World& world, const Tasks& tasks) {
  if (tasks.at_once_per_node == 0) return thread_count();
  return std::min(thread_count(), mpi::even_share(tasks.at_once_per_node, world.node_rank(), world.node_size()).size());
}

}  // namespace

Indices deal_to_nodes(const Job& job, std::span<const double> costs, std::size_t nodes) {
  return mpi::deal(costs, std::span(job.node_threads).first(nodes));
}

Indices tasks_of_node(const Job& job, const Tasks& tasks) {
  const Indices nodes = tasks.nodes.empty() ? deal_to_nodes(job, tasks.costs, job.world.nodes()) : tasks.nodes;
  Indices own = first_indices(nodes.size());
  std::erase_if(own, [&](std::size_t task) { return nodes[task] != job.world.node(); });
  return own;
}

TaskQueue::TaskQueue(Job& job, Indices order) : job_(job), order_(std::move(order)) { job.turns.reset(); }

std::optional<std::size_t> TaskQueue::take() {
  const std::size_t turn = job_.turns.take();
  return turn < order_.size() ? std::optional(order_[turn]) : std::nullopt;
}

void run_tasks(Job& job, const Tasks& tasks, const std::function<void(std::size_t)>& body) {
  Indices order = tasks_of_node(job, tasks);
  // Ranks and threads end together if the small tasks come last.
  std::stable_sort(order.begin(), order.end(), [&](auto a, auto b) { return tasks.costs[a] > tasks.costs[b]; });
  const std::size_t threads = working_threads(job.world, tasks);
  const auto node_threads = static_cast<std::size_t>(job.node_threads[job.world.node()]);
  const std::size_t wave = tasks.between_waves ? kTasksPerThreadInWave * node_threads : order.size();
  Progress progress(job, tasks.title, tasks.costs.size());
  std::size_t done = 0;
  do {
    const auto next = std::span(order).subspan(done, std::min(wave, order.size() - done));
    TaskQueue queue(job, {next.begin(), next.end()});
    const auto run_one = [&] {
      const auto task = queue.take();
      if (!task) return false;
      body(*task);
      progress.advance();
      return true;
    };
    if (threads > 0) parallel_while(run_one, threads);
    done += next.size();
    progress.finish();
    if (tasks.between_waves) tasks.between_waves();
  } while (tasks.between_waves && job.world.any(done < order.size()));
}

}  // namespace imk

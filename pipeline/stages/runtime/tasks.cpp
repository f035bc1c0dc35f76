#include "pipeline/stages/runtime/tasks.hpp"

#include <algorithm>
#include <numeric>

#include "mpi/partition.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/stages/runtime/progress.hpp"

namespace imk {
namespace {

constexpr std::size_t kTasksPerThreadInWave = 16;

// This rank's tasks, when perhaps only the first few ranks of each node take any.
Indices own_tasks(mpi::World& world, const Tasks& tasks) {
  if (tasks.at_once_per_node == 0) return mpi::balanced_share(tasks.costs, world.rank(), world.size());
  const bool working = world.node_rank() < tasks.at_once_per_node;
  const Indices workers = world.all_gather(working ? Indices{world.rank()} : Indices{});
  const auto place = std::find(workers.begin(), workers.end(), world.rank()) - workers.begin();
  return working ? mpi::balanced_share(tasks.costs, static_cast<std::size_t>(place), workers.size()) : Indices{};
}

}  // namespace

void run_tasks(Job& job, const Tasks& tasks, const std::function<void(std::size_t)>& body) {
  Indices mine = own_tasks(job.world, tasks);
  // Threads end together if the small tasks come last.
  std::stable_sort(mine.begin(), mine.end(), [&](auto a, auto b) { return tasks.costs[a] > tasks.costs[b]; });
  const std::size_t threads =
      tasks.at_once_per_node == 0 ? 0 : std::max<std::size_t>(1, tasks.at_once_per_node / job.world.node_size());
  const std::size_t wave = tasks.between_waves ? kTasksPerThreadInWave * thread_count() : mine.size();
  Progress progress(job, tasks.title, tasks.costs.size());
  std::size_t done = 0;
  do {
    const std::size_t count = std::min(wave, mine.size() - done);
    const auto run_one = [&](std::size_t i) {
      body(mine[done + i]);
      progress.advance();
    };
    parallel_for(count, run_one, threads);
    done += count;
    progress.finish();
    if (tasks.between_waves) tasks.between_waves();
  } while (tasks.between_waves && job.world.any(done < mine.size()));
}

}  // namespace imk

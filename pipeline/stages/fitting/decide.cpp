#include "pipeline/stages/fitting/decide.hpp"

#include <algorithm>
#include <numeric>

#include "mpi/partition.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/runtime/tasks.hpp"

namespace imk {
namespace {

// With fewer batches than this for each thread, the last ones leave too many threads idle.
constexpr double kBatchesPerThread = 8;
constexpr std::size_t kPieceImages = 48;  // a tile's width
// Of a node's memory, what the pieces may take. The solver's matrices, which are freed by then, leave that room.
constexpr double kMemoryShare = 0.05;

bool pieces_pay(const Job& job, std::size_t images, const Machines& machines, const Encoded& support) {
  const std::size_t runs = support_runs(machines).size();
  const double threads = std::accumulate(job.node_threads.begin(), job.node_threads.end(), 0.0);
  const auto batches = static_cast<double>(divide_up(images, stream_batch_size(images)));
  if (runs < 2 || batches >= kBatchesPerThread * (threads - 1)) return false;

  std::size_t image_floats = runs * machines.classes.size();
  for (const Items& items : support.features) image_floats += items[0].size();
  const double largest_share = *std::max_element(job.node_threads.begin(), job.node_threads.end()) / threads;
  return largest_share * static_cast<double>(images * image_floats * sizeof(float)) <= kMemoryShare * job.memory;
}

// For a job with many threads. A node selects its images together, and then each group of them against each run of the
// support is a task. The work is over too soon to be worth a checkpoint.
void decide_in_pieces(BlockSource& source, const Indices& images, const KernelTerms& terms, const Machines& machines,
                      const Encoded& support, const BlockSource::Take& take) {
  Job& job = source.job();
  const SharedItems items(source.workspace(), source.encoder(), images, features_of(terms),
                          SharedItems::Holders::kOwnNode);
  const auto runs = support_runs(machines);
  Tasks tasks{"kernel rows"};
  std::size_t first_own = 0;
  for (std::size_t node = 0; node < job.world.nodes(); ++node) {
    if (node == job.world.node()) first_own = tasks.costs.size();
    for (const Indices& group : groups_of(items.part_of(node), kPieceImages)) {
      for (const Range& run : runs) tasks.costs.push_back(static_cast<double>(group.size() * run.size()));
    }
    tasks.nodes.resize(tasks.costs.size(), node);
  }

  const auto groups = groups_of(items.part_of(job.world.node()), kPieceImages);
  const std::size_t piece_floats = machines.classes.size() * kPieceImages;
  mpi::SharedArray<float> sums(job.world, groups.size() * runs.size() * piece_floats);
  run_tasks(job, tasks, [&](std::size_t task) {
    const std::size_t piece = task - first_own;
    const Range run = runs[piece % runs.size()];
    const Encoded group = items.views().subset(groups[piece / runs.size()]);
    const auto kernel = source.encoder().block(terms, support, run, group, {0, group.size()});
    sum_support_run(machines, run, kernel, &sums.values()[piece * piece_floats]);
  });
  sums.publish();

  const mpi::Range mine = mpi::even_share(groups.size(), job.world.node_rank(), job.world.node_size());
  parallel_for(mine.size(), [&](std::size_t i) {
    const std::size_t group = mine.first + i;
    take(groups[group], add_support_runs(machines, groups[group].size(), [&](std::size_t run) {
           return &sums.values()[(group * runs.size() + run) * piece_floats];
         }));
  });
}

}  // namespace

Matrix decide(BlockSource& source, const Indices& images, const Indices& train, const KernelTerms& terms,
              const Machines& machines) {
  Job& job = source.job();
  const Indices support_images = pick(train, machines.support);
  const Encoded support = source.gather(support_images, features_of(terms));
  const auto timer = job.time("gram");

  std::mutex mutex;
  Indices positions;
  std::vector<float> values;
  const auto take = [&](const Indices& batch, const Matrix& rows) {
    const std::lock_guard lock(mutex);
    positions.insert(positions.end(), batch.begin(), batch.end());
    values.insert(values.end(), rows.values.begin(), rows.values.end());
  };
  if (pieces_pay(job, images.size(), machines, support)) {
    decide_in_pieces(source, images, terms, machines, support, take);
  } else {
    const auto compute = [&](const Encoded& batch) {
      return decision_values(machines, batch.size(), [&](Range run) {
        return source.encoder().block(terms, support, run, batch, {0, batch.size()});
      });
    };
    const io::Key key = source.key(support_images, terms).with(machines.coefficients.values, machines.biases);
    source.stream(images, terms, key, compute, take);
  }

  positions = job.world.all_gather(positions);
  values = job.world.all_gather(values);
  Matrix decisions(images.size(), machines.classes.size());
  for (std::size_t i = 0; i < positions.size(); ++i) {
    std::copy_n(&values[i * decisions.columns], decisions.columns, decisions.at(positions[i]));
  }
  return decisions;
}

}  // namespace imk

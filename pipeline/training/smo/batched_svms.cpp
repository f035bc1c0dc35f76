#include "pipeline/training/smo/batched_svms.hpp"

#include "io/text/text.hpp"

namespace imk {
namespace {

constexpr double kLeastColumns = 48;
constexpr std::size_t kProgressSteps = 1000;
// Once C times the largest kernel value exceeds this limit, the rounding of the kernel decides the solution.
constexpr double kLargestRelativeCost = 1e9;
// Bytes on each rank for one row of a working set: as a nominee, a member and a change, each packed and unpacked.
constexpr double kBytesPerMember = 128;
constexpr double kBytesPerCoefficient = sizeof(Row) + sizeof(double);

double block_of(const BatchSize& size) { return static_cast<double>(first_block(whole(size.rows))); }

// The bytes on a node for one group of problems, and for one cached column.
struct BatchBytes {
  BatchBytes(const BatchSize& size, double classes, double node_rows, double node_ranks)
      : groups(std::min<double>(size.problems, kMostProblemGroups)),
        column(node_ranks * column_bytes(node_rows / node_ranks, size.kernels)) {
    const double coefficients = likely_class_support(size.rows, classes) * node_rows / size.rows;
    const double members = node_ranks * block_of(size);
    const double problem = (SmoRows::kBytesPerRow + 2 * sizeof(Row)) * node_rows + kBytesPerMember * members +
                           2 * kBytesPerCoefficient * coefficients;
    group = std::ceil(size.problems / groups) * problem;
  }

  // How many groups advance together. Groups get at most half of `room`, unless all columns fit beside them.
  [[nodiscard]] double groups_in(double room, double rows) const {
    return std::min(groups, 1 + std::floor(std::max(room / 2, room - rows * column) / group));
  }
  // How many columns the cache can hold beside those groups.
  [[nodiscard]] double columns_in(double room, double rows) const {
    return std::min(rows, kLeastColumns + (room - (groups_in(room, rows) - 1) * group) / column);
  }

  double groups, column, group = 0;
};

BatchBytes batch_bytes(const Workload& work, const BatchSize& size) {
  return {size, work.classes, size.rows / work.nodes, work.ranks_per_node};
}

BatchBytes batch_bytes(const Workspace& workspace, const SvmBatch& batch, double rows) {
  const Job& job = workspace.job;
  const auto largest = std::max_element(job.node_threads.begin(), job.node_threads.end());
  const std::size_t ranks = job.world.ranks_of(static_cast<std::size_t>(largest - job.node_threads.begin())).size();
  const BatchSize size{.rows = rows,
                       .problems = static_cast<double>(batch.problems.size()),
                       .kernels = static_cast<double>(batch.family.mixes.size())};
  return {size, static_cast<double>(workspace.class_count()), rows * *largest / job.threads(),
          static_cast<double>(ranks)};
}

// How often a support vector's coefficient changes, from runs on real corpora.
constexpr double kChanges = 7;
constexpr double kLeastRounds = 6;

// Estimates how many whole kernel columns a batch computes if its problems advance together, with a cache of `capacity`
// columns.
double columns_together(const BatchSize& size, double classes, double capacity) {
  const double columns = likely_joint_support(size.rows, classes);
  const double changes = size.costs * kChanges * likely_class_support(size.trained_share * size.rows, classes);
  const double rounds = size.costs * kLeastRounds + changes / block_of(size);
  const double uses = std::min(size.problems * changes, rounds * columns);
  return columns + std::max(0.0, 1 - capacity / columns) * std::max(0.0, uses - columns);
}

// The same estimate if the problems are solved one after another.
double columns_serially(const BatchSize& size, double classes) {
  constexpr double kPerSupport = 1.2;
  return likely_joint_support(size.rows, classes) +
         kPerSupport * size.problems * likely_class_support(size.rows, classes);
}

bool serial_is_faster(const BatchSize& size, double classes, double capacity) {
  return capacity < likely_joint_support(size.rows, classes) &&
         columns_serially(size, classes) < columns_together(size, classes, capacity);
}

// For each requested cost, the ascending costs to solve at, of which the last gives the result. An infinite cost is
// approached through kHardMarginCosts. Costs that an earlier list has reached are left out.
std::vector<std::vector<double>> cost_ladders(const std::vector<double>& costs, double kernel_value) {
  std::vector<std::vector<double>> ladders;
  double last = 0;
  for (const double cost : costs) {
    auto& ladder = ladders.emplace_back();
    if (std::isinf(cost)) {
      for (const double relative : kHardMarginCosts) ladder.push_back(relative / kernel_value);
    } else {
      ladder.push_back(std::min(cost, kLargestRelativeCost / kernel_value));
    }
    std::erase_if(ladder, [&](double rung) { return rung <= last; });
    if (!ladder.empty()) last = ladder.back();
  }
  return ladders;
}

Outcome outcome_at(double cost, double solved_cost, const Verdict& verdict) {
  if (!verdict.bounded || cost == solved_cost) return verdict.outcome;
  return std::isinf(cost) ? Outcome::kInseparable : Outcome::kCapped;
}

}  // namespace

bool mirrored(const Indices& classes, const Dataset& dataset) {
  return dataset.labels.exclusive() && dataset.classes.size() == 2 && classes.size() == 2;
}

void solve_batch(KernelSource& source, PartitionedEncodings& rows, const SvmBatch& batch, double room,
                 const TakeSolution& take) {
  Job& job = source.job();
  const auto timer = job.time("svm");
  const auto row_count = static_cast<double>(rows.size());
  const BatchBytes bytes = batch_bytes(source.workspace(), batch, row_count);
  // The minimum memory already counts these columns.
  if (batch.family.whole != nullptr) room += row_count * bytes.column;
  const auto waves = runs_of(whole(bytes.groups), whole(bytes.groups_in(room, row_count)));
  Progress progress(job, "SVM rounds", kProgressSteps);
  KernelColumns columns(job, source.encoder(), rows, batch.family, whole(bytes.columns_in(room, row_count)), progress);

  const double kernel_value = columns.largest_value();
  const auto ladders = cost_ladders(batch.costs, kernel_value);
  std::vector<double> rungs;
  for (const auto& ladder : ladders) rungs.insert(rungs.end(), ladder.begin(), ladder.end());
  const OutputScale scale(rows.size(), std::max(rungs.back(), batch.rare_cost), kernel_value);

  const BatchSize size{.rows = row_count, .problems = static_cast<double>(batch.problems.size())};
  const auto classes = static_cast<double>(source.workspace().class_count());
  const bool is_serial = batch.shrinks && serial_is_faster(size, classes, static_cast<double>(columns.capacity()));
  double solves = 0;
  std::size_t rounds = 0;
  const auto after_round = [&](double share) {
    ++rounds;
    progress.show(std::llround(kProgressSteps * (solves + share) / static_cast<double>(waves.size() * rungs.size())));
  };
  for (const Range groups : waves) {
    SmoRounds smo(source, rows, columns, batch, groups, scale, is_serial);
    double solved_cost = 0;
    for (std::size_t cost = 0; cost < batch.costs.size(); ++cost) {
      for (const double rung : ladders[cost]) {
        smo.solve(rung, after_round);
        solved_cost = rung;
        ++solves;
      }
      for (const auto& problem : smo.problems()) {
        take(cost, problem, outcome_at(batch.costs[cost], solved_cost, problem.verdict));
      }
    }
  }
  if (batch.family.whole != nullptr) return;
  job.note(fmt::format("{}: {} on {} images in {} rounds, from {} kernel columns", job.activity,
                       io::counted(batch.problems.size() * batch.costs.size(), "SVM"), rows.size(), rounds,
                       columns.computed()));
}

double rounds_memory(const Workload& work, const BatchSize& size) {
  constexpr double kBlockCopies = 3;  // as computed, sent and received
  const double block = kFloatBytes * std::pow(std::min(size.rows, double{kLargestBlock}), 2);
  const double relay = work.ranks_per_node > 1 ? smo_relay_bytes(work.memory, work.shared_memory) : 0;
  const double unsaved = std::min(work.journals(), batched_checkpoint_disk(work, size) / work.nodes);
  return relay + work.workers_per_node() * kBlockCopies * block + batch_bytes(work, size).group + unsaved;
}

double batched_memory(const Workload& work, const BatchSize& size) {
  const double computing = work.workers_per_node() * column_task_bytes(size.layers);
  return partitioned_encodings_memory(work, size.rows) + rounds_memory(work, size) + computing +
         kLeastColumns * batch_bytes(work, size).column;
}

double batched_optional_memory(const Workload& work, const BatchSize& size) {
  const BatchBytes bytes = batch_bytes(work, size);
  return (bytes.groups - 1) * bytes.group + size.rows * bytes.column;
}

double batched_checkpoint_disk(const Workload& work, const BatchSize& size) {
  return size.costs * size.problems * kBytesPerCoefficient * likely_class_support(size.rows, work.classes);
}

void add_batched_effort(const Workload& work, const BatchSize& size, double room, double entry_seconds,
                        const Speeds& speeds, Effort& effort) {
  // The cost of updating one output and of one entry of a kernel block, in multiply-adds of a large product.
  constexpr double kOutputPrice = 15, kBlockEntryPrice = 50;
  const double support = likely_class_support(size.trained_share * size.rows, work.classes);
  const double changes = size.costs * size.problems * kChanges * support;
  // Each sign gets half of a working set, and a small class does not fill its half.
  const double half = block_of(size) / 2;
  const double block = std::min(size.rows, half + std::min(half, size.rows / work.classes));
  const double blocks = size.costs * size.problems * kLeastRounds + changes / block;
  effort.parallel_svm +=
      speeds.multiply * (kOutputPrice * changes * size.rows + kBlockEntryPrice * blocks * block * block);

  double columns = columns_together(size, work.classes, batch_bytes(work, size).columns_in(room, size.rows));
  if (size.trained_share == 1) columns = std::min(columns, columns_serially(size, work.classes));
  effort.gram += entry_seconds * size.rows * columns;
}

}  // namespace imk

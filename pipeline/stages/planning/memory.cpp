#include "pipeline/stages/planning/memory.hpp"

#include <algorithm>

#include "pipeline/stages/data/extract.hpp"
#include "pipeline/stages/fitting/clustering.hpp"
#include "pipeline/stages/fitting/grid.hpp"
#include "pipeline/stages/fitting/solvers.hpp"

namespace imk {
namespace {

constexpr double kMegabyte = 1 << 20;
constexpr double kRankBytes = 20 * kMegabyte, kThreadBytes = 8 * kMegabyte;
// An image's row in the index, which the first rank holds, beside its strings; and in each rank's catalog and dataset.
constexpr double kIndexBytesPerImage = 340, kRankBytesPerImage = 220;
constexpr double kCellBytes = sizeof(double), kTriangleBytes = 2.2;  // an entry, for libsvm and in float tiles

std::size_t whole(double count) { return static_cast<std::size_t>(count); }

// On a node that solves: its share of `layers` float layers, one gathered matrix, and libsvm at work on `problems`.
double gathered_memory(const Workload& work, double size, double layers, double solved_size, double problems) {
  const double triangle = kTriangleBytes * size * size, tiles = layers * triangle / work.nodes;
  const double in_transit = work.nodes > 1 ? triangle : 0;
  return size * work.item_bytes() + tiles + in_transit + kCellBytes * size * size +
         std::min(tiles, work.ranks_per_node * kJournalBytes) +
         std::min(problems, work.workers_per_node()) * svm_cache_bytes(whole(solved_size));
}

}  // namespace

double likely_active_set(double train) { return std::min(train, std::min(0.4 * train, 1000.0) + 0.26 * train); }

double likely_support(double train) { return std::min(train, 3000 + 0.45 * train); }

double resident_memory(const Workload& work) {
  const auto shard_images = static_cast<double>(images_per_shard(whole(work.images)));
  const double batch_images = shard_images + std::min(160.0, work.images / 512);
  const double thread =
      kThreadBytes + 3 * shard_images * work.shard_bytes_per_image() + batch_images * work.item_bytes();
  const double rank = kRankBytes + work.images * (kRankBytesPerImage + 12 * work.classes);
  return work.images * (kIndexBytesPerImage + 2 * work.path_bytes) + work.ranks_per_node * rank +
         work.workers_per_node() * thread;
}

double clustering_memory(const Workload& work) {
  double bytes = 0;
  for (const auto& feature : work.features) {
    const double all = work.largest_train * feature.points, asked = static_cast<double>(work.options.cluster_sample);
    bytes += 4 * (asked > 0 ? std::min(asked, all) : all) * (1.5 * (feature.raw_dimension + 2) + feature.dimension);
  }
  return bytes / work.nodes;
}

double tuning_memory(const Workload& work, std::size_t sample) {
  const double trained = std::min(static_cast<double>(sample), work.largest_train);
  if (!work.sweep && !needs_inner_folds(work.options, work.features.size())) return trained * work.item_bytes();
  const double size = work.sweep ? std::min(work.images, 2 * trained) : trained;
  const Grid grid(work.options, work.features.size());
  return gathered_memory(work, size, static_cast<double>(grid.sigmas.size() * work.features.size()), trained * 2 / 3,
                         4 * work.classes) +
         work.ranks_per_node * 4 * static_cast<double>(grid.size()) * size * work.classes;
}

double solver_memory(const Workload& work, const Plan& plan) {
  const double n = work.largest_train;
  if (plan.solver == SolverKind::kGathered) return gathered_memory(work, n, 1, n, work.classes);
  if (plan.solver == SolverKind::kWorkingSet) {
    return likely_support(n) * work.item_bytes() + active_set_bytes(whole(likely_active_set(n)));
  }
  const double m = std::min(static_cast<double>(plan.landmarks), n), rows = 4 * n * m / work.nodes;
  const double factors = 21 * m * m, search = 8 * 25 * 3 * m * work.classes;
  const double in_transit =
      std::min(rows, work.ranks_per_node * kJournalBytes + work.workers_per_node() * 16 * 200 * 8 * m);
  return m * work.item_bytes() + rows + in_transit + work.ranks_per_node * (factors + search);
}

double memory_needed(const Workload& work, const Plan& plan) {
  return resident_memory(work) +
         std::max({clustering_memory(work), tuning_memory(work, plan.tune_sample), solver_memory(work, plan)});
}

double peak_memory(const Workload& work, const Plan& plan) {
  const double needed = memory_needed(work, plan);
  if (plan.solver != SolverKind::kWorkingSet) return needed;
  const double others = std::min(work.classes, work.workers_per_node()) - 1;
  return std::max(
      needed, std::min(work.memory, needed + others * active_set_bytes(whole(likely_active_set(work.largest_train)))));
}

double checkpoint_disk(const Workload& work, const Plan& plan) {
  const double n = work.largest_train, sample = std::min(n, static_cast<double>(plan.tune_sample));
  const double tuning =
      kTriangleBytes * sample * sample * static_cast<double>(work.options.sigmas.size() * work.features.size());
  if (plan.solver == SolverKind::kGathered) return tuning + kTriangleBytes * n * n;
  return tuning + 4 * n * (plan.exact() ? 10 * work.classes : static_cast<double>(plan.landmarks));
}

double disk_needed(const Workload& work, const Plan& plan) {
  const double support = plan.exact() ? likely_support(work.largest_train) : static_cast<double>(plan.landmarks);
  const auto sets = static_cast<double>(center_set_count(work.options, whole(work.classes)));
  const double model = work.options.no_model ? 0 : support * work.item_bytes() * std::sqrt(sets);
  const auto shards = static_cast<double>(shard_count(whole(work.images)));
  return work.images * (work.shard_bytes_per_image() + 3 * work.path_bytes + 100 + 4 * work.classes) + 8192 * shards +
         model + static_cast<double>(work.fit_trains.size()) * 4 * support * work.classes;
}

}  // namespace imk

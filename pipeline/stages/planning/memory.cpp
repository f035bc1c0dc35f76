#include "pipeline/stages/planning/memory.hpp"

#include <algorithm>

#include "pipeline/stages/data/extract.hpp"
#include "pipeline/stages/fitting/clustering.hpp"
#include "pipeline/stages/fitting/tuning.hpp"

namespace imk {
namespace {

constexpr double kMegabyte = 1 << 20;
constexpr double kRankBytes = 20 * kMegabyte, kThreadBytes = 8 * kMegabyte;
// An image's row in the index, which the first rank holds, beside its strings; and in each rank's catalog and dataset.
constexpr double kIndexBytesPerImage = 340, kRankBytesPerImage = 220;
constexpr double kIndexCopiesOfStrings = 2;  // as entries, and packed for the other ranks
constexpr double kDecisionCopies = 3;        // as gathered, by fold, and in corpus order
constexpr double kShardsPerThread = 3;       // as descriptors, as a shard, and as a file's bytes

// On disk. An image's strings are in the index and in two tables.
constexpr double kStoredCopiesOfStrings = 3, kTableBytesPerImage = 100, kShardHeaderBytes = 8192;
constexpr double kFloatBits = 32;

}  // namespace

double resident_memory(const Workload& work) {
  const double shards = kShardsPerThread * work.images_per_shard() * work.shard_bytes_per_image();
  const double thread = kThreadBytes + work.extractors.thread + shards + largest_stream_batch(work) * work.item_bytes();
  const double image = kRankBytesPerImage + kDecisionCopies * kFloatBytes * work.classes;
  const double rank = kRankBytes + work.extractors.rank + work.images * image;
  const double index = work.images * (kIndexBytesPerImage + kIndexCopiesOfStrings * work.path_bytes);
  return index + work.ranks_per_node * rank + work.workers_per_node() * thread;
}

double memory_needed(const Workload& work, const Plan& plan) {
  const double tuning = tuning_memory(work, static_cast<double>(plan.tune_sample));
  return resident_memory(work) + std::max({clustering_memory(work), tuning, plan.solver().memory(work, plan)});
}

double peak_memory(const Workload& work, const Plan& plan) {
  const double needed = memory_needed(work, plan), free = std::max(0.0, work.memory - needed);
  return needed + std::min(free, plan.solver().optional_memory(work));
}

double checkpoint_disk(const Workload& work, const Plan& plan) {
  return tuning_checkpoint_disk(work, static_cast<double>(plan.tune_sample)) +
         plan.solver().checkpoint_disk(work, plan);
}

double disk_needed(const Workload& work, const Plan& plan) {
  const double decisions = kFloatBytes * work.classes;
  const double image =
      work.shard_bytes_per_image() + kStoredCopiesOfStrings * work.path_bytes + kTableBytesPerImage + decisions;
  const double headers = kShardHeaderBytes * static_cast<double>(shard_count(whole(work.images)));
  const double support = plan.solver().likely_support(plan, work.largest_train);
  const double coefficients = static_cast<double>(work.fit_trains.size()) * kFloatBytes * support * work.classes;
  const double stored_item = work.item_bytes() * static_cast<double>(work.options.model_precision) / kFloatBits;
  const double all_support = support * std::sqrt(work.center_sets());
  const double model = work.options.no_model ? 0 : work.extractors.model + all_support * stored_item;
  return work.images * image + headers + coefficients + model;
}

}  // namespace imk

#include "pipeline/training/tuning/tuning_costs.hpp"

#include "pipeline/training/smo/batched_svms.hpp"
#include "pipeline/training/tuning/inner_svms.hpp"
#include "pipeline/training/tuning/weighting.hpp"

namespace imk {
namespace {

// Adds a feature type for each inner fold's discriminative centers, whose encodings and layers tuning also holds.
Workload with_inner_centers(Workload work) {
  if (!searches_centers(work.options)) return work;
  for (const Workload::Feature& feature : std::vector(work.features)) {
    if (feature.discriminative) work.features.insert(work.features.end(), kInnerFolds, feature);
  }
  return work;
}

double largest_sample(const Workload& work, const Plan& plan) {
  return std::min(static_cast<double>(plan.tune_sample), work.largest_train);
}

BatchSize batch_size(const Workload& work, double sample) {
  const Grid grid(work.options);
  const auto kernels = static_cast<double>(grid.sigmas.size());
  const double folds = kInnerFolds + (work.sweep ? 1 : 0);
  const double images = work.sweep ? std::min(work.images, 2 * sample) : sample;  // a sweep adds as many test images
  return {.rows = images,
          .problems = kernels * folds * work.classes / work.center_sets(),
          .kernels = kernels,
          .layers = static_cast<double>(grid.sigmas.size() * work.features.size()),
          .trained_share = kInnerTrainShare * sample / images,
          .costs = static_cast<double>(grid.costs.size())};
}

// Bytes on a node for the held-out values of its grid points, and for the values in transit.
double decision_bytes(const Workload& work, const BatchSize& size) {
  constexpr double kBytesInTransit = 2 * (sizeof(std::uint32_t) + kFloatBytes);
  const double point = size.rows * work.classes, points = size.kernels * size.costs;
  const double in_transit = std::min<double>(point * points, kValuesInTransit);
  return kFloatBytes * point * std::ceil(points / work.nodes) + kBytesInTransit * in_transit;
}

}  // namespace

Memory tuning_memory(const Workload& run, const Plan& plan) {
  const Workload work = with_inner_centers(run);
  const double sample = largest_sample(work, plan);
  const BatchSize size = batch_size(work, sample);
  const double fetched = fetched_encodings_memory(work, size.rows);
  Memory memory;
  if (plan.batched_tuning) {
    const double learning = learning_image_count(work, sample), learning_encodings = learning * work.encoding_bytes();
    const double gram = (size.layers / work.nodes + 1) * tile_bytes(learning) + work.journals();
    const double weighting =
        partitioned_encodings_memory(work, sample) + learning_encodings + gram + weighting_memory(work, sample);
    memory = {.least = std::max(batched_memory(work, size), learning > 0 ? weighting : 0),
              .optional = batched_optional_memory(work, size),
              .shared = fetched + learning_encodings};
  } else {
    // One kernel is solved at a time. All its columns are cached, and are copied twice to move between ranks.
    const BatchSize one{.rows = size.rows, .problems = size.problems / size.kernels};
    const double copies = work.nodes * work.ranks_per_node > 1 ? 3 : 1;
    const double columns = copies * kFloatBytes * size.rows * size.rows / work.nodes;
    memory = gathered_memory(work, size.rows, size.layers);
    memory.least += std::max(columns + rounds_memory(work, one), weighting_memory(work, sample));
  }
  memory.least += decision_bytes(work, size);
  return memory;
}

double tuning_checkpoint_disk(const Workload& run, const Plan& plan) {
  const Workload work = with_inner_centers(run);
  const double sample = largest_sample(work, plan);
  const BatchSize size = batch_size(work, sample);
  return size.layers * tile_bytes(plan.batched_tuning ? learning_image_count(work, sample) : sample) +
         work.center_sets() * batched_checkpoint_disk(work, size);
}

void add_tuning_effort(const Workload& work, const Plan& plan, double sample, const Speeds& speeds, Effort& effort) {
  constexpr double kFurtherSigma = 0.15;  // the time of each further sigma, relative to the first
  const double copies = with_inner_centers(work).encoding_bytes() / work.encoding_bytes();
  effort.select += copies * speeds.select * sample;
  add_weighting_effort(work, sample, speeds, effort);
  const BatchSize size = batch_size(work, sample);
  const double entry = copies * speeds.gram * (1 + kFurtherSigma * static_cast<double>(work.options.sigmas.size() - 1));
  const double gathered = plan.batched_tuning ? learning_image_count(work, sample) : sample;
  effort.gram += entry * gathered * gathered / 2;
  const double column_entry = plan.batched_tuning ? entry / work.center_sets() : 0;
  for (std::size_t set = 0; set < whole(work.center_sets()); ++set) {
    add_batched_effort(work, size, plan.tuning_room, column_entry, speeds, effort);
  }
}

}  // namespace imk

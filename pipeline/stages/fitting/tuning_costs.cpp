#include "pipeline/stages/fitting/tuning_costs.hpp"

#include "pipeline/stages/fitting/batched_svms.hpp"
#include "pipeline/stages/fitting/inner_svms.hpp"
#include "pipeline/stages/fitting/tuning.hpp"
#include "pipeline/stages/fitting/weighting.hpp"

namespace imk {
namespace {

bool validates(const Workload& work) { return work.sweep || needs_inner_folds(work.options, work.features.size()); }

double largest_sample(const Workload& work, const Plan& plan) {
  return std::min(static_cast<double>(plan.tune_sample), work.largest_train);
}

BatchSize batch_size(const Workload& work, double sample) {
  const Grid grid(work.options, work.features.size());
  const auto kernels = static_cast<double>(grid.weightings.size() * grid.sigmas.size());
  const double folds = kInnerFolds + (work.sweep ? 1 : 0);
  const double images = work.sweep ? std::min(work.images, 2 * sample) : sample;  // a sweep adds as many test images
  return {.rows = images,
          .problems = kernels * folds * work.classes / work.center_sets(),
          .kernels = kernels,
          .layers = static_cast<double>(grid.sigmas.size() * work.features.size()),
          .trained_share = kInnerTrainShare * sample / images,
          .costs = static_cast<double>(grid.costs.size())};
}

// A node's part of the held-out values at all grid points, and those that are on their way.
double decision_bytes(const Workload& work, const Plan& plan, const BatchSize& size) {
  constexpr double kBytesInTransit = 2 * (sizeof(std::uint32_t) + kFloatBytes);
  const double point = size.rows * work.classes, points = size.kernels * size.costs;
  const double in_transit =
      plan.batched_tuning ? std::min<double>(point * points, kValuesInTransit) : point * size.costs;
  return kFloatBytes * point * std::ceil(points / work.nodes) + kBytesInTransit * in_transit;
}

}  // namespace

Memory tuning_memory(const Workload& work, const Plan& plan) {
  const double sample = largest_sample(work, plan), items = sample * work.item_bytes();
  const BatchSize size = batch_size(work, sample);
  const double lent = lent_items_memory(work, size.rows);
  if (!validates(work)) {
    if (plan.batched_tuning) return {.least = spread_items_memory(work, sample), .shared = lent};
    return {.least = items, .shared = items};
  }
  Memory memory;
  if (plan.batched_tuning) {
    const double learning = learning_image_count(work, sample), learning_items = learning * work.item_bytes();
    const double gram = (size.layers / work.nodes + 1) * tile_bytes(learning) + work.journals();
    const double weighting = spread_items_memory(work, sample) + learning_items + gram + weighting_memory(work, sample);
    memory = {.least = std::max(batched_memory(work, size), learning > 0 ? weighting : 0),
              .optional = batched_optional_memory(work, size),
              .shared = lent + learning_items};
  } else {
    memory = gathered_memory(work, {.images = size.rows,
                                    .layers = size.layers,
                                    .problems = (kInnerFolds + 1) * work.classes,
                                    .problem_images = kInnerTrainShare * sample});
    memory.least += weighting_memory(work, sample);
  }
  memory.least += decision_bytes(work, plan, size);
  return memory;
}

double tuning_checkpoint_disk(const Workload& work, const Plan& plan) {
  const double sample = largest_sample(work, plan);
  const BatchSize size = batch_size(work, sample);
  if (!plan.batched_tuning) return size.layers * tile_bytes(sample);
  return size.layers * tile_bytes(learning_image_count(work, sample)) +
         work.center_sets() * batched_checkpoint_disk(work, size);
}

void add_tuning_effort(const Workload& work, const Plan& plan, double sample, const Speeds& speeds, Effort& effort) {
  constexpr double kFurtherSigma = 0.15;  // of the first one's time
  effort.select += speeds.select * sample;
  if (!validates(work)) return;
  add_weighting_effort(work, sample, speeds, effort);
  const BatchSize size = batch_size(work, sample);
  const double entry = speeds.gram * (1 + kFurtherSigma * static_cast<double>(work.options.sigmas.size() - 1));
  const double gathered = plan.batched_tuning ? learning_image_count(work, sample) : sample;
  effort.gram += entry * gathered * gathered / 2;
  if (!plan.batched_tuning) {
    effort.class_svm +=
        size.kernels * size.costs * kInnerFolds * libsvm_seconds(kInnerTrainShare * sample, work.classes, speeds);
    return;
  }
  for (std::size_t set = 0; set < whole(work.center_sets()); ++set) {
    add_batched_effort(work, size, plan.tuning_room, entry / work.center_sets(), speeds, effort);
  }
}

}  // namespace imk

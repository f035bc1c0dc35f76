#pragma once

#include "pipeline/costs/effort.hpp"
#include "pipeline/gram/kernel_source.hpp"
#include "pipeline/training/tuning/grid.hpp"

// The weights of the feature types, learned on tuning's inner folds.
namespace imk {

// The positions in `sample` of the images to learn on.
Indices learning_images(const Workspace& workspace, const Indices& sample, std::uint64_t seed);
// Those of a much smaller sample, which shows the feature types that are of no use. None if that would not pay.
Indices screening_images(const Workspace& workspace, const Options& options, const Indices& sample);

struct WeightingSample {
  Indices positions;  // of those images in the Gram matrices
  Targets labels;
  std::vector<int> folds;
  std::vector<Indices> terms_of_folds;  // for each fold, the number of each feature type's term among the layers
};

struct WeightingTask {
  std::size_t sigma = 0;   // of the grid
  int left_out_fold = -1;  // whose images have no say
};

// Collective. The weights for each task. `layers` are the grid's, and `key` names them and the images.
std::vector<std::vector<double>> learn_weights(KernelSource& source, TiledGram& layers, const io::Key& key,
                                               const Grid& grid, const Options& options, const WeightingSample& sample,
                                               const std::vector<WeightingTask>& tasks);

// What that takes for a tuning sample of this size: images, bytes on a node beside their matrices, and time.
double learning_image_count(const Workload& work, double sample);
double weighting_memory(const Workload& work, double sample);
void add_weighting_effort(const Workload& work, double sample, const Speeds& speeds, Effort& effort);

}  // namespace imk

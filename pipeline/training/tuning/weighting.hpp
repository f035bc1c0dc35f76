#pragma once

#include "pipeline/costs/effort.hpp"
#include "pipeline/gram/kernel_source.hpp"
#include "pipeline/training/tuning/grid.hpp"

// The weights of the feature types, learned on tuning's inner folds.
namespace imk {

// The positions in `sample` of the images on which the weights are learned.
Indices learning_images(const Workspace& workspace, const Indices& sample, std::uint64_t seed);
// The positions of a much smaller subsample, on which useless feature types are dropped first. Empty if screening would
// save no time.
Indices screening_images(const Workspace& workspace, const Options& options, const Indices& sample);

struct WeightingSample {
  Indices positions;  // of the images, in the Gram matrices
  Targets labels;
  std::vector<int> folds;
  std::vector<Indices> terms_of_folds;  // for each fold, the number of each feature type's term among the layers
  bool prefers_few_kernels = false;
};

struct WeightingTask {
  std::size_t sigma = 0;   // an index into Grid::sigmas
  int left_out_fold = -1;  // the inner fold to exclude, or -1
};

// Collective. Returns the weights for each task. `layers` are the grid's Gram matrices, and `key` identifies those
// matrices and the images.
std::vector<std::vector<double>> learn_weights(KernelSource& source, TiledGram& layers, const io::Key& key,
                                               const Grid& grid, const Options& options, const WeightingSample& sample,
                                               const std::vector<WeightingTask>& tasks);

// Mixes the learned `weights` of `types` with equal weights on those that have discriminative centers, by
// --fixed-weight. Inner folds resemble each other more than they resemble new images, so weights that are learned on
// them rely on too few kernels.
void add_fixed_weights(const Options& options, const std::vector<FeatureType>& types, std::vector<double>& weights);

// Estimates for a tuning sample of `sample` images: the images used, the bytes on a node beyond the Gram matrices, and
// the time.
double learning_image_count(const Workload& work, double sample);
double weighting_memory(const Workload& work, double sample);
void add_weighting_effort(const Workload& work, double sample, const Speeds& speeds, Effort& effort);

}  // namespace imk

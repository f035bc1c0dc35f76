#pragma once

#include "pipeline/stages/fitting/block_source.hpp"
#include "pipeline/stages/fitting/effort.hpp"
#include "pipeline/stages/fitting/grid.hpp"

// The weights of the feature types, learned on tuning's inner folds.
namespace imk {

struct WeightingSample {
  // Of the first images of the Gram matrices.
  std::vector<int> labels, folds;
  Contents contents;
};

// Collective. The weights at each of the grid's sigmas. `layers` are the grid's, and `key` names them.
std::vector<std::vector<double>> learn_weights(BlockSource& source, GatheredGram& layers, const io::Key& key,
                                               const Grid& grid, const Options& options, const WeightingSample& sample);

// What that takes for a tuning sample of this size: bytes on a node, and time.
double weighting_memory(const Workload& work, double sample);
void add_weighting_effort(const Workload& work, double sample, const Speeds& speeds, Effort& effort);

}  // namespace imk

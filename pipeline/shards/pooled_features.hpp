#pragma once

#include "pipeline/runtime/distributed_matrix.hpp"
#include "pipeline/shards/workspace.hpp"

namespace imk {

// Collective. One vector for each image of the dataset, in whole chunks: a network's vectors for the whole image, or
// without those the mean and the deviation of each kind of descriptor.
DistributedMatrix pooled_features(const Workspace& workspace);
std::size_t pooled_dimension(const Describer& describer);

}  // namespace imk

#pragma once

#include "pipeline/runtime/distributed_matrix.hpp"
#include "pipeline/shards/workspace.hpp"

namespace imk {

// Collective. One row for each image of the dataset: a network's vectors for the whole image if there are any, and
// otherwise the mean and the standard deviation of each feature type's descriptors.
DistributedMatrix pooled_features(const Workspace& workspace);
std::size_t pooled_dimension(const Describer& describer);

}  // namespace imk

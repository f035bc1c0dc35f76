#pragma once

#include "pipeline/runtime/distributed_matrix.hpp"
#include "pipeline/shards/workspace.hpp"

namespace imk {

// A network's vectors for the whole image if there are any, and otherwise the mean and the standard deviation of each
// feature type's descriptors.
std::vector<float> pooled_vector(const Describer& describer, const StoredImage& image);
std::size_t pooled_dimension(const Describer& describer);
// Collective. The pooled vector of each image of the dataset, and of each view. The views of test images get zeros.
DistributedMatrix pooled_features(const Workspace& workspace);

}  // namespace imk

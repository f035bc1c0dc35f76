#pragma once

#include "pipeline/runtime/distributed_matrix.hpp"
#include "pipeline/runtime/tasks.hpp"
#include "pipeline/shards/workspace.hpp"

namespace imk {

// Collective. For each feature type, draws `size` descriptors (0 for all) evenly from `images`, which must ascend. Each
// row ends with the descriptor's position. Only images that contribute a descriptor are read.
std::vector<DistributedMatrix> sample_descriptors(const Workspace& workspace, Images images, std::size_t size,
                                                  std::uint64_t seed);

// Collective. Calls `visit(position, image)` once for each of `images`, on some thread of some rank.
void visit_images(const Workspace& workspace, const std::string& title, Images images,
                  const std::function<void(std::size_t, const StoredImage&)>& visit,
                  const std::function<void()>& between_waves = nullptr);

}  // namespace imk

#pragma once

#include "pipeline/rows/workspace.hpp"
#include "pipeline/runtime/tasks.hpp"

namespace imk {

// Rows that are spread over the ranks in runs of whole chunks.
struct SpreadRows {
  Matrix local;
  std::size_t first = 0, total = 0;
};

// Collective. For each feature type, `size` descriptors (0 for all) drawn evenly over `images`, with their positions.
std::vector<SpreadRows> sample_descriptors(const Workspace& workspace, const Indices& images, std::size_t size,
                                           std::uint64_t seed);

// Collective. About `size` evenly spaced rows, on the first rank.
Matrix gather_some(mpi::World& world, const SpreadRows& rows, std::size_t size);

// Collective. Calls `visit(position, image)` once for each of `images`, on some thread of some rank.
void visit_images(const Workspace& workspace, const std::string& title, const Indices& images,
                  const std::function<void(std::size_t, const StoredImage&)>& visit,
                  const std::function<void()>& between_waves = nullptr);

// Batches as tasks whose cost is their number of images.
Tasks batch_tasks(const std::string& title, const std::vector<Indices>& batches);

}  // namespace imk

#pragma once

#include "io/run_directory.hpp"
#include "pipeline/features/signature_search.hpp"
#include "pipeline/rows/dataset.hpp"
#include "pipeline/rows/shard_inventory.hpp"

namespace imk {

// Collective. The neighborhoods of this rank's even share of the dataset, by the images' signatures. A split's training
// images have only each other for neighbors, so that its test images have no say in the model. Of identical copies on
// one side, only the first takes part. Where the shards are too old to hold signatures, the images are read again.
std::vector<Neighborhood> find_neighborhoods(Job& job, const io::RunDirectory& run, const io::Entries& entries,
                                             const Dataset& dataset, const ShardInventory& shards);

// The bytes that this takes for an image: once a node, and on the rank that owns it.
constexpr double kNeighborNodeBytes = kSignatureSize + 32;
constexpr double kNeighborOwnBytes = 2 * kSignatureSize + sizeof(Neighbor) * Neighborhood::kSize + 80;

}  // namespace imk

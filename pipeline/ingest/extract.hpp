#pragma once

#include "io/run_folder/run_directory.hpp"
#include "pipeline/dataset/dataset.hpp"
#include "pipeline/shards/shard_inventory.hpp"

namespace imk {

constexpr double kLargestShardBytes = 32 << 20;  // unless one set is larger

// Of one descriptor in a shard, with its position.
double descriptor_bytes(const FeatureType& type);
// The most bytes that a shard takes for an entry, and for each of its parts.
struct ShardLoad {
  explicit ShardLoad(const Describer& describer);
  [[nodiscard]] double of(double entries, double parts) const { return entries * of_entry + parts * of_part; }

  double of_entry = 0, of_part = 0;
};

// Shards are small for a small corpus, and about 4,096 files for a large one, since clusters ration inodes. But none
// takes more images than can fill 32 MB, so that a thread's memory and a kill's loss are bounded.
std::size_t images_per_shard(std::size_t images, double image_bytes);
std::size_t shard_count(std::size_t images, double image_bytes);

// Collective. Adds new shards for the images that `store` lacks. Each rank gives its own entries.
void extract_missing(Job& job, const io::RunDirectory& run, const io::Entries& entries, const Dataset& dataset,
                     ShardInventory& store);

}  // namespace imk

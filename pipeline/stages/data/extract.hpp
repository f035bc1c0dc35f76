#pragma once

#include "io/run_directory.hpp"
#include "pipeline/stages/data/dataset.hpp"
#include "pipeline/stages/data/shard_inventory.hpp"

namespace imk {

// Small for a small corpus, and at most about 4,096 files for a large one, since clusters ration inodes.
std::size_t images_per_shard(std::size_t images);
std::size_t shard_count(std::size_t images);

// Collective. Adds new shards for the images that `store` lacks. The first rank gives the entries and their dataset.
void extract_missing(Job& job, const io::RunDirectory& run, const io::Entries& entries, const Dataset& dataset,
                     ShardInventory& store);

}  // namespace imk

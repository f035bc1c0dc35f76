#pragma once

#include "pipeline/stages/data/feature_store.hpp"

namespace imk {

// Small for a small corpus, and at most about 4,096 files for a large one, since clusters ration inodes.
std::size_t images_per_shard(std::size_t images);
std::size_t shard_count(std::size_t images);

// Collective. Adds new shards for those of the `wanted` entries that `store` lacks. The first rank gives them.
void extract_missing(Job& job, const io::Entries& entries, const Indices& wanted, FeatureStore& store);

}  // namespace imk

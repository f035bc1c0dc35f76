#pragma once

#include "pipeline/dataset/dataset.hpp"
#include "pipeline/shards/shard_inventory.hpp"

namespace imk {

// Collective. images.csv, of which each rank gives its own entries. Before extraction there is no dataset and there are
// no facts, and the points stay blank.
void write_image_list(const Job& job, const io::Path& path, const io::Entries& entries, const Dataset* dataset,
                      const std::vector<std::optional<StoredFacts>>& facts);

}  // namespace imk

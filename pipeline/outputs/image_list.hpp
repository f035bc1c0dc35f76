#pragma once

#include "pipeline/dataset/dataset.hpp"
#include "pipeline/shards/shard_inventory.hpp"

namespace imk {

// Collective. Writes images.csv, to which each rank gives its block of entries. Before extraction, `dataset` is null
// and `facts` is empty, and the column `points` stays blank.
void write_image_list(const Job& job, const io::Path& path, const io::Entries& entries, const Dataset* dataset,
                      const std::vector<std::optional<StoredFacts>>& facts);

}  // namespace imk

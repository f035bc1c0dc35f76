#pragma once

#include "io/corpus/entry.hpp"
#include "pipeline/rows/shard_inventory.hpp"

namespace imk {

// images.csv. Before extraction there is no `store`, and the points stay blank.
void write_image_list(const io::Path& path, const io::Entries& entries, const ShardInventory* store,
                      const std::vector<std::string>& dropped_classes);

}  // namespace imk

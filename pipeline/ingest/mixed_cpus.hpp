#pragma once

#include "io/run_folder/run_directory.hpp"
#include "pipeline/shards/shard_inventory.hpp"

namespace imk {

// Collective, before shards are extracted. OpenCV and ONNX Runtime pick their instruction sets as they load, so imk
// cannot align them. It warns if they differ between the ranks, or from those that made the run's earlier shards.
void warn_of_mixed_cpus(const Job& job, const io::RunDirectory& run, const ShardInventory& shards);

}  // namespace imk

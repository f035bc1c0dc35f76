#pragma once

#include "io/run_folder/run_directory.hpp"
#include "pipeline/dataset/copy_units.hpp"
#include "pipeline/shards/shard_inventory.hpp"

namespace imk {

// Collective. The dataset's images or sets, with each bag replaced by its members, sorted by content.
Shared<DatasetInput> inputs_of(const Job& job, const io::Entries& examples, const Dataset& dataset);

// The arguments of the search for near-copies.
struct CopySearch {
  Job& job;
  const io::RunDirectory& run;
  const io::Entries& files;  // this rank's images or sets, with each bag replaced by its members
  const Dataset& dataset;
  const Shared<DatasetInput>& inputs;
  const ShardInventory& shards;
};

// Collective. Images are near-copies if their signatures are near and their thumbnails show the same picture. Sets are
// near-copies if they hold the same rows, in another order or precision.
NearCopies find_near_copies(const CopySearch& search);

}  // namespace imk

#pragma once

#include "io/run_folder/run_directory.hpp"
#include "pipeline/dataset/copy_units.hpp"
#include "pipeline/dataset/dataset.hpp"
#include "pipeline/evaluation/folds.hpp"
#include "pipeline/features/near_copies/signature_search.hpp"
#include "pipeline/shards/shard_inventory.hpp"

namespace imk {

// Collective. They ascend.
Shared<DatasetInput> inputs_of(const Job& job, const io::Entries& examples, const Dataset& dataset);

// What looking for near-copies works from.
struct CopySearch {
  Job& job;
  const io::RunDirectory& run;
  const io::Entries& files;  // this rank's images or sets, outside their bags
  const Dataset& dataset;
  const Shared<DatasetInput>& inputs;
  const ShardInventory& shards;
};

// Collective. Images that are near each other's signatures and show one picture; or sets that hold the same rows, in
// another order or precision.
NearCopies find_near_copies(const CopySearch& search);

}  // namespace imk

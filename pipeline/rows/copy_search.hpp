#pragma once

#include "io/run_directory.hpp"
#include "pipeline/evaluation/folds.hpp"
#include "pipeline/features/signature_search.hpp"
#include "pipeline/rows/dataset.hpp"
#include "pipeline/rows/shard_inventory.hpp"

namespace imk {

// An image or a set of the dataset, or a member of one of its bags.
struct DatasetInput {
  std::uint64_t content = 0;
  std::uint32_t image = 0;    // that it is, or is a member of
  std::uint32_t members = 1;  // of that image

  auto operator<=>(const DatasetInput&) const = default;  // NOLINT(modernize-use-nullptr)
};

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

struct NearCopies {
  // Between the contents of inputs. A split's test images have had no say in the second.
  Shared<UnitLink> links, training_links;
  // Of this rank's even share of the inputs, if they are images.
  std::vector<Neighborhood> neighborhoods;
};

// Collective. Images that are near each other's signatures and show one picture; or sets that hold the same rows, in
// another order or precision.
NearCopies find_near_copies(const CopySearch& search);

}  // namespace imk

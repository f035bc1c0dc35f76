#pragma once

#include "pipeline/dataset/dataset.hpp"
#include "pipeline/shards/shard_inventory.hpp"

namespace imk {

struct KindSurvey {
  InputKinds of_training_inputs;
  std::vector<std::string> warnings;  // where the inputs are of several kinds, or of sizes that lie far apart
};

// Collective. Of the dataset's images or sets, and of the members of its bags, by what the shards say of them.
KindSurvey survey_kinds(const Job& job, const io::Entries& entries, const Dataset& dataset,
                        const ShardInventory& shards);

}  // namespace imk

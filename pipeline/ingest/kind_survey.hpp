#pragma once

#include "pipeline/dataset/dataset.hpp"
#include "pipeline/shards/shard_inventory.hpp"

namespace imk {

struct KindSurvey {
  InputKinds of_training_inputs;
  std::vector<std::string> warnings;  // if the inputs are of several kinds, or differ widely in size
};

// Collective. Surveys the kinds (such as gray or color) and sizes that the shards record for the dataset's inputs.
KindSurvey survey_kinds(const Job& job, const io::Entries& entries, const Dataset& dataset,
                        const ShardInventory& shards);

}  // namespace imk

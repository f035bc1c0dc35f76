#pragma once
#include "pipeline/dataset/dataset.hpp"
#include "pipeline/evaluation/copy_groups.hpp"
#include "pipeline/features/near_copies/signature_search.hpp"

namespace imk {

// An image or a set of the dataset, or a member of one of its bags.
struct DatasetInput {
  std::uint64_t content = 0;
  std::uint32_t image = 0;    // the image of the dataset that this input is, or belongs to
  std::uint32_t members = 1;  // the number of inputs in that image

  auto operator<=>(const DatasetInput&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct NearCopies {
  // Pairs of content hashes. `training_links` are found without the test images of a split.
  Shared<UnitLink> links, training_links;
  // For this rank's block of the inputs. Empty for descriptor sets.
  std::vector<Neighborhood> neighborhoods;
};

// Collective. Merges the units of copies, draws the folds again, and fills in `dataset.copies`. Inputs are copies if
// they are identical or if `near` links them.
void join_copies(const Job& job, const Shared<DatasetInput>& inputs, const NearCopies& near, const Options& options,
                 Dataset& dataset);

}  // namespace imk

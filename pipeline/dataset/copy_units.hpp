#pragma once
#include "pipeline/dataset/dataset.hpp"
#include "pipeline/evaluation/copy_groups.hpp"
#include "pipeline/features/near_copies/signature_search.hpp"

namespace imk {

// An image or a set of the dataset, or a member of one of its bags.
struct DatasetInput {
  std::uint64_t content = 0;
  std::uint32_t image = 0;    // that it is, or is a member of
  std::uint32_t members = 1;  // of that image

  auto operator<=>(const DatasetInput&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct NearCopies {
  // Between the contents of inputs. A split's test images have had no say in the second.
  Shared<UnitLink> links, training_links;
  // Of this rank's even share of the inputs, if they are images.
  std::vector<Neighborhood> neighborhoods;
};

// Collective. Puts copies into one unit, draws the folds again, and fills in the dataset's `copies`. Identical inputs
// are copies, and so are those that `near` links.
void join_copies(const Job& job, const Shared<DatasetInput>& inputs, const NearCopies& near, const Options& options,
                 Dataset& dataset);

}  // namespace imk

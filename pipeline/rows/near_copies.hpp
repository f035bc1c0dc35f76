#pragma once

#include "pipeline/rows/copy_search.hpp"

namespace imk {

// Collective. Puts copies into one unit, draws the folds again, and fills in the dataset's `copies`. Identical inputs
// are copies, and so are those that `near` links.
void join_copies(const Job& job, const Shared<DatasetInput>& inputs, const NearCopies& near, const Options& options,
                 Dataset& dataset);

}  // namespace imk

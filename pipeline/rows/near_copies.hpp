#pragma once

#include "pipeline/rows/neighbors.hpp"

namespace imk {

// Collective. Puts the near-copies that these neighborhoods show into one unit, and draws the folds again.
void join_near_copies(const Job& job, const std::vector<Neighborhood>& own, const Options& options, Dataset& dataset);

// Collective. Numbers the groups of copies, whether or not near ones were looked for.
void number_copy_groups(const Job& job, Dataset& dataset);

}  // namespace imk

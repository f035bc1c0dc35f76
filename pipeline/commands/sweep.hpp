#pragma once

#include "io/text/json.hpp"
#include "pipeline/planning/plan.hpp"
#include "pipeline/shards/workspace.hpp"

namespace imk {

struct SweepOutcome {
  // The best setting for each fold, chosen by that fold's inner folds alone. The inner folds of any other fold contain
  // this fold's held-out images.
  Indices best_in_fold;
  std::size_t best = 0;  // for the model: the setting with the best mean score over all inner folds
  io::Json details;      // for the report
};

// Collective. Evaluates each setting at every sigma and C, and writes sweep.csv.
SweepOutcome run_sweep(const Workspaces& workspaces, const std::vector<Options>& settings, const Plan& plan);

}  // namespace imk

#pragma once

#include "io/json.hpp"
#include "pipeline/stages/data/workspace.hpp"
#include "pipeline/stages/planning/plan.hpp"

namespace imk {

struct SweepOutcome {
  std::size_t best = 0;  // the setting with the best mean score over the inner folds
  io::Json details;      // for the report
};

// Collective. Evaluates each setting at every sigma and C, and writes sweep.csv.
SweepOutcome run_sweep(const Workspace& workspace, const std::vector<Options>& settings, const Plan& plan);

}  // namespace imk

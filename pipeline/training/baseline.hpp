#pragma once

#include "pipeline/costs/effort.hpp"
#include "pipeline/costs/workload.hpp"
#include "pipeline/results/fit_result.hpp"

// The baseline of every run: logistic regression on pooled features.
namespace imk {

// Collective. Fills in the `baseline` of each fold. Call it after all fits: the folds share the pooled features, which
// would otherwise take memory from the solvers.
void add_baselines(std::span<FitResult> folds);

// Bytes on a node.
double baseline_memory(const Workload& work);
// Seconds for all folds, without the time to pool the features.
double baseline_seconds(const Workload& work, const Speeds& speeds);

}  // namespace imk

#pragma once

#include "pipeline/costs/effort.hpp"
#include "pipeline/costs/workload.hpp"
#include "pipeline/results/fit_result.hpp"

// The baseline of every run: logistic regression on pooled features.
namespace imk {

// Collective. Fills in the `baseline` of each fold. It follows all the fits, since the folds share the pooled features,
// which would otherwise take memory from the solvers.
void add_baselines(std::span<FitResult> folds);

// Bytes on a node.
double baseline_memory(const Workload& work);
// For all folds, once the features are pooled.
double baseline_seconds(const Workload& work, const Speeds& speeds);

}  // namespace imk

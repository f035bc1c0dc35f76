#pragma once

#include "pipeline/gram/feature_rows.hpp"
#include "pipeline/training/solvers/solver.hpp"

namespace imk {

// Collective. Rows near the borders between the classes, where the kernel has most to add to its linear part. The
// labels of the `held_out` rows, which ascend, have no say.
Landmarks choose_landmarks(const TrainingRows& rows, const SvmProblem& problem, const Indices& held_out);

// Collective. Every row's features. The landmarks are rows too.
FeatureRows features_of_rows(const TrainingRows& rows, const Landmarks& landmarks);

// The most rows that `choose_landmarks` looks at.
std::size_t landmark_candidates(std::size_t landmarks);
// Those of the pooled types, where the others have so many.
std::size_t pooled_landmarks(std::size_t landmarks);

}  // namespace imk

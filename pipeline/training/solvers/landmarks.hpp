#pragma once

#include "pipeline/gram/feature_rows.hpp"
#include "pipeline/training/solvers/solver.hpp"

// The landmarks of the nystrom solver: the training images whose kernel values become features.
namespace imk {

// Collective. Chooses rows near the class boundaries, where the kernel adds most to its linear part. The choice does
// not use the labels of the `held_out` rows, which must be ascending.
Landmarks choose_landmarks(const TrainingRows& rows, const SvmProblem& problem, const Indices& held_out);

// Collective. Computes the features of every row. `landmarks` holds row numbers.
FeatureRows features_of_rows(const TrainingRows& rows, const Landmarks& landmarks);

// The most rows that `choose_landmarks` looks at.
std::size_t landmark_candidates(std::size_t landmarks);
// The number of landmarks for pooled feature types, if the other types have `landmarks`.
std::size_t pooled_landmarks(std::size_t landmarks);

}  // namespace imk

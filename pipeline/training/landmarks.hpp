#pragma once

#include "pipeline/training/solver.hpp"

namespace imk {

// Collective. Rows near the borders between the classes, where the kernel has most to add to its linear part. The
// labels of the `held_out` rows, which ascend, have no say.
Landmarks choose_landmarks(TrainingRows& rows, const SvmProblem& problem, const Indices& held_out);

// The most rows that it looks at.
std::size_t landmark_candidates(std::size_t landmarks);
// Those of the pooled types, where the others have so many.
std::size_t pooled_landmarks(std::size_t landmarks);

}  // namespace imk

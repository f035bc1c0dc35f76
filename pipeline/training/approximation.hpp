#pragma once

#include "pipeline/training/fit.hpp"

namespace imk {

// What an approximate solver costs, on the inner folds of a fit's tuning sample. There it gets the share of its
// landmarks that those folds have of the fit's images, since all of them would make it exact.
struct Approximation {
  std::size_t images = 0, landmarks = 0;
  double exact = 0, approximate = 0;  // tuning's score
};

// Collective, and for the first rank. Nothing if the solver is exact, or the sample has one group.
std::optional<Approximation> measure_approximation(Fit& fit);

}  // namespace imk

#pragma once

#include <algorithm>
#include <cmath>

namespace imk {

inline double logistic(double logit) { return 1 / (1 + std::exp(-logit)); }

// Minus the logarithm of the probability that a logit gives to the outcome.
inline double logistic_loss(double logit, bool happened) {
  const double against = happened ? -logit : logit;
  return std::max(against, 0.0) + std::log1p(std::exp(-std::abs(against)));
}

}  // namespace imk

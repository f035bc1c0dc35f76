#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace imk {

// How many training images an SVM has on each side.
struct SideSizes {
  std::size_t positive = 0, negative = 0;
};

// The cost C of each side of an SVM, which bounds the size of that side's coefficients.
//
// If a rare class overlaps the rest, the hinge loss is least for an SVM that says no to every image, and ranks the
// images poorly. With a small C and sides of about equal weight, an SVM instead averages over all images, as logistic
// regression does.
struct SideCosts {
  double positive = 1, negative = 1;

  // The smaller side's cost rises above `cost` until that side weighs almost as much as the other, but not above
  // `rare_cost`.
  static SideCosts of(double cost, double rare_cost, SideSizes sizes) {
    // With exactly equal weights, all coefficients could reach their bounds, and rounding would then decide the bias.
    constexpr double kMostWeight = 0.9;
    const auto raised = [&](std::size_t own, std::size_t other) {
      if (own == 0 || cost >= rare_cost) return cost;
      return std::clamp(kMostWeight * cost * static_cast<double>(other) / static_cast<double>(own), cost, rare_cost);
    };
    return {.positive = raised(sizes.positive, sizes.negative), .negative = raised(sizes.negative, sizes.positive)};
  }

  // The cost of the side that `sign` points to. A coefficient has its side's sign.
  [[nodiscard]] double of_side(double sign) const { return sign > 0 ? positive : negative; }
  [[nodiscard]] bool is_reached_by(double coefficient) const { return std::abs(coefficient) >= of_side(coefficient); }

  // Unequal costs multiply the odds that the SVM learns by their ratio. Adding this to its bias takes that factor out.
  [[nodiscard]] double prior_correction() const {
    constexpr double kLogitsPerUnit = 2;  // of a decision value, at which the hinge resembles the logistic loss
    return positive == negative ? 0 : std::log(negative / positive) / kLogitsPerUnit;
  }
};

}  // namespace imk

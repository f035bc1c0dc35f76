#pragma once

#include <span>
#include <tuple>
#include <vector>

#include "pipeline/arrays/matrix.hpp"

namespace imk {

// Turns an image's decision values into class probabilities: the softmax of slope * value + offset, class by class.
struct Calibration {
  std::vector<double> slopes, offsets;  // empty if nothing was fitted

  // The likeliest classes, best first. Without a fit, or with one that is not balanced, the order of decision values.
  [[nodiscard]] Indices ranking(std::span<const float> decisions, std::size_t count) const;
  [[nodiscard]] std::size_t winner(std::span<const float> decisions) const;
  [[nodiscard]] std::vector<double> probabilities(std::span<const float> decisions) const;
  static auto fields(auto& self) { return std::tie(self.slopes, self.offsets); }
};

// Maximum likelihood on held-out decision values, whose first rows are those of `labels`. `balanced` gives every class
// the same weight and its own slope and offset; otherwise all share one positive slope, so that no prediction changes.
Calibration fit_calibration(const Matrix& decisions, const std::vector<int>& labels, bool balanced);

}  // namespace imk

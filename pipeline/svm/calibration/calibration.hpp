#pragma once

#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "pipeline/arrays/targets.hpp"

namespace imk {

// Turns an image's decision values into probabilities and labels. A class's logit is slope * value + offset. Exclusive
// classes share a softmax of those, and the likeliest is the label. Otherwise each has a logistic function and a
// threshold of its own.
struct Calibration {
  std::vector<double> slopes, offsets;  // empty if nothing was fitted
  std::vector<double> thresholds;       // of the probability; empty for exclusive classes
  bool never_empty = false;             // an image that reaches no threshold gets its likeliest class

  [[nodiscard]] bool exclusive() const { return thresholds.empty(); }
  // The likeliest classes, best first. Without a fit, or with one shared slope, the order of decision values.
  [[nodiscard]] Indices ranking(std::span<const float> decisions, std::size_t count) const;
  [[nodiscard]] std::size_t winner(std::span<const float> decisions) const;
  [[nodiscard]] std::vector<int> chosen(std::span<const float> decisions) const;
  [[nodiscard]] std::vector<double> probabilities(std::span<const float> decisions) const;
  // That of an exclusive class. Otherwise that of the least likely answer: a class in `labels`, or the lack of another.
  [[nodiscard]] double probability_of(Labels labels, std::span<const float> decisions) const;
  // For other classes, of which each was the one of that number, or is new and gets the mean of the others.
  [[nodiscard]] Calibration carried_over(const std::vector<std::optional<std::size_t>>& earlier) const;

  static auto fields(auto& self) { return std::tie(self.slopes, self.offsets, self.thresholds, self.never_empty); }
};

// Maximum likelihood on held-out decision values, whose first rows are those of `labels`. Exclusive classes share one
// positive slope, so that no prediction changes; but `balanced` gives each the same weight, and its own slope and
// offset. Other classes get Platt's scaling, and the threshold with the best F1.
Calibration fit_calibration(const Matrix& decisions, const Targets& labels, bool balanced);
// The same rule, with probabilities that fit other held-out values. Exclusive classes get one new temperature, and
// other classes keep the decision value at which each is given.
Calibration refit_calibration(const Calibration& rule, const Matrix& decisions, const Targets& labels, bool balanced);

// Of each image, from its values for these `classes`: its class's value less the best other, or unless the classes
// compete, its least margin.
std::vector<double> leads_of(const Matrix& decisions, const Indices& classes, const Targets& labels);
// The cross-entropy of such held-out values, once they are calibrated. It ranks solutions as their errors would, with
// less noise. Of very many values, it takes the first rows.
double held_out_loss(const Matrix& decisions, const Indices& classes, const Targets& labels);

}  // namespace imk

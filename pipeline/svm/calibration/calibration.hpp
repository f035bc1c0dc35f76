#pragma once

#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "pipeline/arrays/targets.hpp"

namespace imk {

// Turns an image's decision values into probabilities and labels. A class's logit is slope * value + offset. Exclusive
// classes share a softmax of the logits, and the likeliest class is the label. Otherwise each class has its own
// logistic function and threshold.
struct Calibration {
  std::vector<double> slopes, offsets;  // empty if nothing was fitted
  std::vector<double> thresholds;       // of the probability; empty for exclusive classes
  bool never_empty = false;             // an image that reaches no threshold gets its likeliest class

  [[nodiscard]] bool exclusive() const { return thresholds.empty(); }
  // The likeliest classes, best first. If `slopes` is empty or all are equal, this is the order of the decision values.
  [[nodiscard]] Indices ranking(std::span<const float> decisions, std::size_t count) const;
  [[nodiscard]] std::size_t winner(std::span<const float> decisions) const;
  [[nodiscard]] std::vector<int> chosen(std::span<const float> decisions) const;
  [[nodiscard]] std::vector<double> probabilities(std::span<const float> decisions) const;
  // The probability of an exclusive label. Otherwise the least, over all classes, of the probability that the class is
  // present or absent as `labels` say.
  [[nodiscard]] double probability_of(Labels labels, std::span<const float> decisions) const;
  // The calibration for a new list of classes. Class c had the number earlier[c], or is new and gets the means.
  [[nodiscard]] Calibration carried_over(const std::vector<std::optional<std::size_t>>& earlier) const;

  static auto fields(auto& self) { return std::tie(self.slopes, self.offsets, self.thresholds, self.never_empty); }
};

// Maximum likelihood on held-out decision values; `labels` belong to the first rows. Exclusive classes share one
// positive slope, so that no prediction changes; but `balanced` weighs the classes equally, and gives each its own
// slope and offset. Non-exclusive classes get Platt scaling, and the threshold with the best F1.
Calibration fit_calibration(const Matrix& decisions, const Targets& labels, bool balanced);
// Refits the probabilities of `rule` to other held-out values. Exclusive classes get one new temperature, and
// non-exclusive classes keep the decision value at which each is predicted.
Calibration refit_calibration(const Calibration& rule, const Matrix& decisions, const Targets& labels, bool balanced);

// For each image, its true class's value minus the best other value; or, without a softmax over the classes, its least
// margin y f(x). The columns of `decisions` are `classes`.
std::vector<double> leads_of(const Matrix& decisions, const Indices& classes, const Targets& labels);
// The cross-entropy of held-out decision values after calibration, which ranks solutions as their errors would, with
// less noise. If there are very many values, only the first rows count.
double held_out_loss(const Matrix& decisions, const Indices& classes, const Targets& labels);

}  // namespace imk

#pragma once

#include <span>
#include <vector>

namespace imk {

// Limited-memory BFGS for a convex function, driven by its caller: evaluate at point(), call step(), and repeat until
// done().
class Lbfgs {
 public:
  // Ends when kSmallSteps steps in a row each lower the function by less than `tolerance` of its value.
  Lbfgs(std::vector<double> start, double tolerance) : trial_(std::move(start)), tolerance_(tolerance) {}

  [[nodiscard]] const std::vector<double>& point() const { return trial_; }
  void step(double value, std::span<const double> gradient);
  [[nodiscard]] bool done() const { return small_steps_ >= kSmallSteps; }
  // The lowest point evaluated so far.
  [[nodiscard]] const std::vector<double>& best() const { return best_; }

 private:
  static constexpr int kSmallSteps = 3;
  void choose_direction();

  std::vector<double> trial_, best_, gradient_, direction_;
  std::vector<std::vector<double>> moves_, changes_;  // recent steps, and the gradient's change over each
  double value_ = 0, length_ = 1, tolerance_ = 0;
  int small_steps_ = 0;
};

}  // namespace imk

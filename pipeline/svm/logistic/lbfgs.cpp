#include "pipeline/svm/logistic/lbfgs.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace imk {
namespace {

constexpr std::size_t kMemory = 10;
constexpr double kSufficientDecrease = 1e-4, kShortestStep = 1e-10;

double dot(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

std::vector<double> plus(std::vector<double> sum, double factor, std::span<const double> other) {
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += factor * other[i];
  return sum;
}

}  // namespace

void Lbfgs::step(double value, std::span<const double> gradient) {
  if (done()) return;
  const double slope = dot(gradient_, direction_);
  if (!best_.empty() && !(value <= value_ + kSufficientDecrease * length_ * slope)) {
    const double parabola = -slope * length_ / (2 * (value - value_ - slope * length_));
    length_ *= std::isfinite(parabola) ? std::clamp(parabola, 0.01, 0.5) : 0.1;
    if (length_ < kShortestStep) small_steps_ = kSmallSteps;
  } else {
    if (!best_.empty()) {
      small_steps_ = value_ - value <= tolerance_ * std::abs(value) ? small_steps_ + 1 : 0;
      auto move = plus(trial_, -1, best_), change = plus({gradient.begin(), gradient.end()}, -1, gradient_);
      if (dot(move, change) > 0) {
        moves_.push_back(std::move(move));
        changes_.push_back(std::move(change));
      }
      if (moves_.size() > kMemory) {
        moves_.erase(moves_.begin());
        changes_.erase(changes_.begin());
      }
    }
    best_ = trial_;
    value_ = value;
    gradient_.assign(gradient.begin(), gradient.end());
    choose_direction();
  }
  trial_ = plus(best_, length_, direction_);
}

// The two-loop recursion.
void Lbfgs::choose_direction() {
  direction_ = gradient_;
  std::vector<double> weights(moves_.size()), curvatures(moves_.size());
  for (std::size_t i = moves_.size(); i-- > 0;) {
    curvatures[i] = dot(moves_[i], changes_[i]);
    weights[i] = dot(moves_[i], direction_) / curvatures[i];
    direction_ = plus(std::move(direction_), -weights[i], changes_[i]);
  }
  const double scale = moves_.empty() ? 1 / std::max(1.0, std::sqrt(dot(gradient_, gradient_)))
                                      : curvatures.back() / dot(changes_.back(), changes_.back());
  for (double& value : direction_) value *= scale;
  for (std::size_t i = 0; i < moves_.size(); ++i) {
    const double correction = weights[i] - dot(changes_[i], direction_) / curvatures[i];
    direction_ = plus(std::move(direction_), correction, moves_[i]);
  }
  for (double& value : direction_) value = -value;
  length_ = 1;
}

}  // namespace imk

#include "pipeline/runtime/outlook.hpp"

#include <algorithm>
#include <numeric>
#include <span>

namespace imk {

void Outlook::begin_step(double now) {
  constexpr double kLeastShare = 0.1;  // a quicker step loaded a stored result, and says nothing of the speed
  const double expected = begun_ > 0 && begun_ <= steps_.size() ? steps_[begun_ - 1] : 0;
  if (expected > 0 && now - step_start_ > kLeastShare * expected) {
    spent_ += now - step_start_;
    expected_ += expected;
  }
  ++begun_;
  step_start_ = now;
}

std::optional<double> Outlook::left(double now, double phase_left) const {
  if (begun_ == 0 || begun_ > steps_.size()) return std::nullopt;
  const double pace = expected_ > 0 ? spent_ / expected_ : 1;
  const auto later = std::span(steps_).subspan(begun_);
  const double step_left = std::max(phase_left, pace * steps_[begun_ - 1] - (now - step_start_));
  return step_left + pace * std::accumulate(later.begin(), later.end(), 0.0);
}

}  // namespace imk

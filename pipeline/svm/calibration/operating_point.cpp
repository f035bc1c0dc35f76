#include "pipeline/svm/calibration/operating_point.hpp"

#include <cmath>
#include <numeric>

#include "pipeline/arrays/check.hpp"

namespace imk {
namespace {

constexpr double kRounding = 1e-9;  // so that 1 - 0.9 is a tenth

}  // namespace

OperatingPoint OperatingPoint::of_held_out(const Indices& classes, const Calibration& calibration,
                                           const Matrix& decisions, const Targets& labels) {
  OperatingPoint point{classes};
  for (std::size_t r = 0; r < labels.size(); ++r) {
    if (point.is_positive(labels.of(r))) point.scores.push_back(point.score_of(calibration, decisions.row(r)));
  }
  std::ranges::sort(point.scores);
  return point;
}

// A new score falls into each of the n + 1 gaps between n others with the same chance.
void OperatingPoint::aim_at(double sensitivity) {
  IMK_CHECK(!scores.empty());
  const double gaps_below = std::floor((1 - sensitivity) * static_cast<double>(scores.size() + 1) + kRounding);
  threshold = scores[std::clamp<std::size_t>(static_cast<std::size_t>(gaps_below), 1, scores.size()) - 1];
}

bool OperatingPoint::is_positive(Labels labels) const {
  return std::ranges::any_of(labels, [&](std::size_t label) { return std::ranges::binary_search(classes, label); });
}

double OperatingPoint::score_of(const Calibration& calibration, std::span<const float> decisions) const {
  const std::vector<double> positive = pick(calibration.probabilities(decisions), classes);
  return calibration.exclusive() ? std::accumulate(positive.begin(), positive.end(), 0.0) : std::ranges::max(positive);
}

std::size_t positives_needed(double sensitivity) {
  return static_cast<std::size_t>(std::ceil(1 / (1 - sensitivity) - 1 - kRounding));
}

}  // namespace imk

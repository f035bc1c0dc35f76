#pragma once

#include "pipeline/svm/calibration/calibration.hpp"

namespace imk {

// Flags the images that are likely enough to have one of some classes, which are called positive.
struct OperatingPoint {
  Indices classes;             // ascending; none if nothing is flagged
  std::vector<double> scores;  // of the held-out positive images; ascending
  double threshold = 0;

  // `labels` belong to the first rows of `decisions`. The result has no threshold until `aim_at` is called.
  static OperatingPoint of_held_out(const Indices& classes, const Calibration& calibration, const Matrix& decisions,
                                    const Targets& labels);
  // Sets the threshold to the highest of `scores` that a new positive image reaches with probability `sensitivity`, or
  // else to the lowest. `scores` must not be empty.
  void aim_at(double sensitivity);

  [[nodiscard]] bool is_set() const { return !classes.empty(); }
  [[nodiscard]] bool is_positive(Labels labels) const;
  // The sum of the positive classes' probabilities; or the largest, if classes are not exclusive.
  [[nodiscard]] double score_of(const Calibration& calibration, std::span<const float> decisions) const;

  static auto fields(auto& self) { return std::tie(self.classes, self.scores, self.threshold); }
};

// How many held-out positive images it takes to aim at a sensitivity below 1.
std::size_t positives_needed(double sensitivity);

}  // namespace imk

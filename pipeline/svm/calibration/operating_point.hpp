#pragma once

#include "pipeline/svm/calibration/calibration.hpp"

namespace imk {

// Flags the images that are likely enough to have one of some classes, which are called positive.
struct OperatingPoint {
  Indices classes;             // ascending; none if nothing is flagged
  std::vector<double> scores;  // of held-out images that have one; ascending
  double threshold = 0;

  // The first rows of `decisions` are those of `labels`. It has no threshold yet.
  static OperatingPoint of_held_out(const Indices& classes, const Calibration& calibration, const Matrix& decisions,
                                    const Targets& labels);
  // Takes the highest of the scores that a new positive image reaches with this chance, or else the lowest. There
  // must be some.
  void aim_at(double sensitivity);

  [[nodiscard]] bool is_set() const { return !classes.empty(); }
  [[nodiscard]] bool is_positive(Labels labels) const;
  // The probability of those classes together. Where they do not exclude each other, that of the likeliest.
  [[nodiscard]] double score_of(const Calibration& calibration, std::span<const float> decisions) const;

  static auto fields(auto& self) { return std::tie(self.classes, self.scores, self.threshold); }
};

// How many held-out positive images it takes to aim at a sensitivity below 1.
std::size_t positives_needed(double sensitivity);

}  // namespace imk

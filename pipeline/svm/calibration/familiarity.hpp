#pragma once

#include "pipeline/arrays/matrix.hpp"

namespace imk {

// How an image compares with held-out images of the known classes. The score is its largest decision value: an image
// of another class is one that no SVM claims.
struct Familiarity {
  std::vector<float> scores;  // of the held-out images, or of evenly spaced ones among many; ascending

  // From the first `images` rows.
  static Familiarity of_held_out(const Matrix& decisions, std::size_t images);
  [[nodiscard]] bool known() const { return !scores.empty(); }
  // The share of held-out images with a lower score.
  [[nodiscard]] double share_below(std::span<const float> decisions) const;

  static auto fields(auto& self) { return std::tie(self.scores); }
};

}  // namespace imk

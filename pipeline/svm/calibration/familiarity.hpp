#pragma once

#include "pipeline/arrays/matrix.hpp"

namespace imk {

// How an image compares with held-out images of the known classes. An image's score is its largest decision value,
// which is low for an unknown class, since no SVM claims the image.
struct Familiarity {
  std::vector<float> scores;  // ascending; of the held-out images, or evenly spaced quantiles if there are many

  // From the first `images` rows.
  static Familiarity of_held_out(const Matrix& decisions, std::size_t images);
  [[nodiscard]] bool known() const { return !scores.empty(); }
  // The fraction of held-out images with a lower score.
  [[nodiscard]] double share_below(std::span<const float> decisions) const;

  static auto fields(auto& self) { return std::tie(self.scores); }
};

}  // namespace imk

#include "pipeline/svm/calibration/familiarity.hpp"

#include "pipeline/arrays/check.hpp"

namespace imk {

Familiarity Familiarity::of_held_out(const Matrix& decisions, std::size_t images) {
  constexpr std::size_t kMostScores = 10'000;
  std::vector<float> all(images);
  for (std::size_t r = 0; r < images; ++r) all[r] = std::ranges::max(decisions.row(r));
  std::sort(all.begin(), all.end());
  Familiarity familiarity;
  const std::size_t step = divide_up(images, kMostScores);
  for (std::size_t r = step / 2; r < images; r += step) familiarity.scores.push_back(all[r]);
  return familiarity;
}

double Familiarity::share_below(std::span<const float> decisions) const {
  IMK_CHECK(known());
  const float score = std::ranges::max(decisions);
  const std::size_t below = place_in(scores, score);
  const auto count = static_cast<double>(scores.size());
  if (below == scores.size()) return 1;
  // The result is linear between held-out scores, and falls towards 0 below the least, so that low scores do not tie.
  if (below == 0) return 0.5 / count / (1 + scores[0] - score);
  const double way = (score - scores[below - 1]) / (scores[below] - scores[below - 1]);
  return (static_cast<double>(below) - 0.5 + way) / count;
}

}  // namespace imk

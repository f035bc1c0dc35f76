#include "pipeline/svm/calibration/familiarity.hpp"

#include "pipeline/arrays/check.hpp"

namespace imk {
namespace {

constexpr std::size_t kMostScores = 10'000;

float score_of(std::span<const float> decisions) { return *std::max_element(decisions.begin(), decisions.end()); }

}  // namespace

Familiarity Familiarity::of_held_out(const Matrix& decisions, std::size_t images) {
  std::vector<float> all(images);
  for (std::size_t r = 0; r < images; ++r) all[r] = score_of(decisions.row(r));
  std::sort(all.begin(), all.end());
  Familiarity familiarity;
  const std::size_t step = divide_up(images, kMostScores);
  for (std::size_t r = step / 2; r < images; r += step) familiarity.scores.push_back(all[r]);
  return familiarity;
}

double Familiarity::share_below(std::span<const float> decisions) const {
  IMK_CHECK(known());
  const float score = score_of(decisions);
  const std::size_t below = place_in(scores, score);
  const auto count = static_cast<double>(scores.size());
  if (below == scores.size()) return 1;
  // Between two held-out scores it rises evenly, and below the least it falls towards 0, so that it ranks all images.
  if (below == 0) return 0.5 / count / (1 + scores[0] - score);
  const double way = (score - scores[below - 1]) / (scores[below] - scores[below - 1]);
  return (static_cast<double>(below) - 0.5 + way) / count;
}

}  // namespace imk

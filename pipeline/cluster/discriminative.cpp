#include "pipeline/cluster/discriminative.hpp"

#include <cmath>
#include <numeric>

namespace imk {
namespace {

// An image is found in full if none of the rest is as near, and not at all if this share is.
constexpr double kFaintestShare = 0.1;

// Candidates x the images of the class, from 0 to 1.
Matrix finds_of(const CandidateDistances& distances) {
  const double faintest = std::log(2 + kFaintestShare * static_cast<double>(distances.of_rest.columns));
  Matrix finds(distances.of_class.rows, distances.of_class.columns);
  for (std::size_t c = 0; c < finds.rows; ++c) {
    std::vector<float> rest(distances.of_rest.row(c).begin(), distances.of_rest.row(c).end());
    std::ranges::sort(rest);
    for (std::size_t image = 0; image < finds.columns; ++image) {
      if (distances.image_units[image] == distances.candidate_units[c]) continue;
      const auto as_near = std::ranges::upper_bound(rest, distances.of_class.at(c)[image]) - rest.begin();
      finds.at(c)[image] = static_cast<float>(std::max(0.0, 1 - std::log1p(as_near) / faintest));
    }
  }
  return finds;
}

}  // namespace

std::vector<ChosenCandidate> choose_candidates(const CandidateDistances& distances, std::size_t count) {
  const Matrix finds = finds_of(distances);
  std::vector<float> weights(finds.columns, 1 / static_cast<float>(std::max<std::size_t>(1, finds.columns)));
  Indices left = first_indices(finds.rows);
  std::vector<ChosenCandidate> chosen;
  while (chosen.size() < count && !left.empty()) {
    ChosenCandidate best{.gain = -1};
    for (const std::size_t row : left) {
      const double gain = std::transform_reduce(weights.begin(), weights.end(), finds.at(row), 0.0F);
      if (gain > best.gain) best = {.row = row, .gain = gain};
    }
    chosen.push_back(best);
    std::erase(left, best.row);
    for (std::size_t image = 0; image < weights.size(); ++image) weights[image] *= 1 - finds.at(best.row)[image] / 2;
  }
  return chosen;
}

}  // namespace imk

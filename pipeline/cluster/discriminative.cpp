#include "pipeline/cluster/discriminative.hpp"

#include <cmath>
#include <numeric>

namespace imk {
namespace {

// An image's coverage is 1 if no reference image is as near to the candidate, and 0 if this fraction of them are.
constexpr double kZeroCoverageFraction = 0.1;

// How well each candidate (a row) covers each image of the class (a column), from 0 to 1.
Matrix coverage_of(const CandidateDistances& distances) {
  const double zero_at = std::log(2 + kZeroCoverageFraction * static_cast<double>(distances.of_rest.columns));
  // The coverage by how many reference images are as near. It is 0 from the end of this table on.
  const std::size_t nearest = std::min(distances.of_rest.columns, static_cast<std::size_t>(std::exp(zero_at)) + 1);
  std::vector<float> by_rank(nearest + 1);
  for (std::size_t rank = 0; rank <= nearest; ++rank)
    by_rank[rank] = static_cast<float>(std::max(0.0, 1 - std::log1p(rank) / zero_at));
  Matrix coverage(distances.of_class.rows, distances.of_class.columns);
  for (std::size_t c = 0; c < coverage.rows; ++c) {
    std::vector<float> rest(distances.of_rest.row(c).begin(), distances.of_rest.row(c).end());
    std::ranges::nth_element(rest, rest.begin() + static_cast<std::ptrdiff_t>(nearest));
    rest.resize(nearest);
    std::ranges::sort(rest);
    for (std::size_t image = 0; image < coverage.columns; ++image) {
      if (distances.image_units[image] == distances.candidate_units[c]) continue;
      const auto as_near = std::ranges::upper_bound(rest, distances.of_class.at(c)[image]) - rest.begin();
      coverage.at(c)[image] = by_rank[as_near];
    }
  }
  return coverage;
}

}  // namespace

std::vector<ChosenCandidate> choose_candidates(const CandidateDistances& distances, std::size_t count) {
  const Matrix coverage = coverage_of(distances);
  std::vector<float> weights(coverage.columns, 1 / static_cast<float>(std::max<std::size_t>(1, coverage.columns)));
  Indices remaining = first_indices(coverage.rows);
  std::vector<ChosenCandidate> chosen;
  while (chosen.size() < count && !remaining.empty()) {
    ChosenCandidate best{.gain = -1};
    for (const std::size_t row : remaining) {
      const double gain = std::transform_reduce(weights.begin(), weights.end(), coverage.at(row), 0.0F);
      if (gain > best.gain) best = {.row = row, .gain = gain};
    }
    chosen.push_back(best);
    std::erase(remaining, best.row);
    for (std::size_t image = 0; image < weights.size(); ++image) weights[image] *= 1 - coverage.at(best.row)[image] / 2;
  }
  return chosen;
}

}  // namespace imk

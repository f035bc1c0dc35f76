#include "pipeline/cluster/fuzzifier.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "pipeline/arrays/multiply.hpp"

namespace imk {
namespace {

constexpr double kFractionOfBound = 0.15, kLargestSafeFuzzifier = 1.2;
constexpr float kMergeDistance = 0.02F;
constexpr int kPowerIterations = 100;

// The distance from each center to the nearest earlier center, sorted.
std::vector<float> gaps_of(const Matrix& centers) {
  std::vector<float> gaps;
  for (std::size_t c = 1; c < centers.rows; ++c) {
    float nearest = std::numeric_limits<float>::max();
    for (std::size_t e = 0; e < c; ++e) nearest = std::min(nearest, squared_distance(centers.row(c), centers.row(e)));
    gaps.push_back(std::sqrt(nearest));
  }
  std::sort(gaps.begin(), gaps.end());
  return gaps;
}

}  // namespace

double collapse_fuzzifier(const Matrix& pool) {
  const std::size_t d = pool.columns;
  std::vector<float> mean(d);
  for (std::size_t r = 0; r < pool.rows; ++r) {
    for (std::size_t k = 0; k < d; ++k) mean[k] += pool.at(r)[k] / static_cast<float>(pool.rows);
  }
  Matrix directions(pool.rows, d), vector(1, d), product;
  for (std::size_t r = 0; r < pool.rows; ++r) {
    const float length = std::sqrt(squared_distance(pool.row(r), mean) * static_cast<float>(pool.rows));
    for (std::size_t k = 0; length > 0 && k < d; ++k) directions.at(r)[k] = (pool.at(r)[k] - mean[k]) / length;
  }
  const Matrix scatter = scatter_of(directions);
  std::iota(vector.values.begin(), vector.values.end(), 1.0F);
  float lambda = 0;
  for (int iteration = 0; iteration < kPowerIterations; ++iteration) {
    multiply(vector, scatter, product);
    lambda = std::sqrt(squared_norm(product.values));
    for (std::size_t k = 0; lambda > 0 && k < d; ++k) vector.values[k] = product.values[k] / lambda;
  }
  return lambda < 0.5 ? 1 / (1 - 2.0 * lambda) : std::numeric_limits<double>::infinity();
}

double safe_fuzzifier(double collapse_bound) {
  return std::round(1000 * std::min(kLargestSafeFuzzifier, 1 + kFractionOfBound * (collapse_bound - 1))) / 1000;
}

std::size_t merged_centers(const Matrix& seeds, const Matrix& centers) {
  const auto before = gaps_of(seeds), after = gaps_of(centers);
  if (before.empty()) return 0;
  // In one or two dimensions even distinct centers lie close, so the seeds set the scale.
  const float limit = std::min(kMergeDistance, before[before.size() / 2] / 8);
  const auto count = [&](const std::vector<float>& gaps) {
    return static_cast<std::size_t>(std::upper_bound(gaps.begin(), gaps.end(), limit) - gaps.begin());
  };
  return count(after) - std::min(count(after), count(before));
}

}  // namespace imk

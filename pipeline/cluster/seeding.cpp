#include "pipeline/cluster/seeding.hpp"

#include <algorithm>
#include <limits>

#include "pipeline/arrays/random.hpp"
#include "pipeline/arrays/reshaping.hpp"

namespace imk {
namespace {

std::size_t next_prime(std::size_t after) {
  for (std::size_t candidate = after + 1;; ++candidate) {
    std::size_t divisor = 2;
    while (divisor * divisor <= candidate && candidate % divisor != 0) ++divisor;
    if (divisor * divisor > candidate) return candidate;
  }
}

Indices permutation(std::size_t count, Random& random) {
  Indices order = first_indices(count);
  for (std::size_t i = count; i > 1; --i) std::swap(order[i - 1], order[random.below(i)]);
  return order;
}

}  // namespace

Matrix seed_centers(const Matrix& pool, std::size_t count, std::uint64_t seed) {
  const Matrix coordinates = transpose_of(pool);  // so that the distance loop vectorizes
  Random random(seed);
  Matrix centers(count, pool.columns);
  std::vector<float> nearest(pool.rows, std::numeric_limits<float>::max()), distances(pool.rows);
  std::vector<double> cumulative(pool.rows);
  std::size_t chosen = random.below(pool.rows);
  for (std::size_t c = 0; c < count; ++c) {
    std::copy_n(pool.at(chosen), pool.columns, centers.at(c));
    std::fill(distances.begin(), distances.end(), 0.0F);
    for (std::size_t k = 0; k < pool.columns; ++k) {
      const float* values = coordinates.at(k);
      const float center = values[chosen];
      for (std::size_t r = 0; r < pool.rows; ++r) distances[r] += (values[r] - center) * (values[r] - center);
    }
    double total = 0;
    for (std::size_t r = 0; r < pool.rows; ++r) {
      nearest[r] = std::min(nearest[r], distances[r]);
      total += nearest[r];
      cumulative[r] = total;
    }
    const auto drawn = std::upper_bound(cumulative.begin(), cumulative.end(), random.uniform(0, total));
    chosen = drawn == cumulative.end() ? random.below(pool.rows) : static_cast<std::size_t>(drawn - cumulative.begin());
  }
  return centers;
}

Matrix uniform_centers(std::span<const double> low, std::span<const double> high, std::size_t count,
                       std::uint64_t seed) {
  Random random(seed);
  Matrix centers(count, low.size());
  std::size_t base = 1;
  for (std::size_t k = 0; k < centers.columns; ++k) {
    base = next_prime(base);
    std::vector<double> fractions(count);
    double cell = 1;
    for (std::size_t place = 1; place < count; place *= base) {
      const Indices digits = permutation(base, random);
      cell /= static_cast<double>(base);
      for (std::size_t c = 0; c < count; ++c) fractions[c] += cell * static_cast<double>(digits[c / place % base]);
    }
    for (std::size_t c = 0; c < count; ++c) {
      centers.at(c)[k] = static_cast<float>(low[k] + (high[k] - low[k]) * (fractions[c] + cell / 2));
    }
  }
  return centers;
}

}  // namespace imk

#pragma once

#include <cstdint>
#include <span>

#include "pipeline/arrays/matrix.hpp"

namespace imk {

// k-means++ on the rows of `pool`. If the pool has too few distinct rows, centers repeat.
Matrix seed_centers(const Matrix& pool, std::size_t count, std::uint64_t seed);

// The paper's continuous case (equation 5) by quasi-Monte Carlo: a scrambled Halton sequence in the box [low, high].
Matrix uniform_centers(std::span<const double> low, std::span<const double> high, std::size_t count,
                       std::uint64_t seed);

}  // namespace imk

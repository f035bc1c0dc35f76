#pragma once

#include "pipeline/arrays/matrix.hpp"

// Fuzzy c-means collapses in silence when the fuzzifier is too large for the data. These functions see it coming.
namespace imk {

// Above this fuzzifier, all centers at the mean is a stable solution: 1 / (1 - 2 lambda), where lambda is the largest
// eigenvalue of the mean of z z' / |z|^2 over the centered rows z. Infinite if lambda reaches 1/2.
double collapse_fuzzifier(const Matrix& pool);

// Well below that bound, since accuracy falls long before centers meet.
double safe_fuzzifier(double collapse_bound);

// How many more of `centers` lie on an earlier one than of the `seeds` that they grew from.
std::size_t merged_centers(const Matrix& seeds, const Matrix& centers);

}  // namespace imk

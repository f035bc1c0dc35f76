#pragma once

#include "pipeline/arrays/matrix.hpp"

// If the fuzzifier is too large for the data, all centers silently merge. These functions predict and detect that.
namespace imk {

// The fuzzifier above which all centers can collapse onto the mean: 1 / (1 - 2 lambda), where lambda is the
// largest eigenvalue of the mean of z z' / |z|^2 over the centered rows z. Infinite if lambda reaches 1/2.
double collapse_fuzzifier(const Matrix& pool);

// A fuzzifier well below the collapse bound, since accuracy falls long before centers merge.
double safe_fuzzifier(double collapse_bound);

// The number of `centers` that coincide with an earlier center, less the same number for their `seeds`.
std::size_t merged_centers(const Matrix& seeds, const Matrix& centers);

}  // namespace imk

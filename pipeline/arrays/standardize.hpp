#pragma once

#include <span>

namespace imk {

// out = (values - means) * factors, clamped to `farthest` on either side of 0. `out` must not overlap `values`.
void standardize(const float* values, std::span<const float> means, const float* factors, float farthest, float* out);

}  // namespace imk

// A transformer's layer normalization and activation, in SIMD.
#pragma once

#include <span>

namespace imk {

// Layer normalization of each token, which is as long as `gain` and `offset`.
void normalize_tokens(std::span<const float> tokens, std::span<const float> gain, std::span<const float> offset,
                      float epsilon, std::span<float> out);

// GELU, in Hendrycks and Gimpel's tanh approximation.
void gelu(std::span<const float> values, std::span<float> out);

}  // namespace imk

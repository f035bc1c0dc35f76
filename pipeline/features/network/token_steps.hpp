// The steps between a transformer's products, other than its attention.
#pragma once

#include <span>

namespace imk {

// Layer normalization of each token, which is as long as `gain` and `offset`.
void normalize_tokens(std::span<const float> tokens, std::span<const float> gain, std::span<const float> offset,
                      float epsilon, std::span<float> out);

// In Hendrycks and Gimpel's approximation by tanh.
void gelu(std::span<const float> values, std::span<float> out);

}  // namespace imk

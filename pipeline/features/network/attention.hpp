#pragma once

#include <cstddef>
#include <span>

namespace imk {

struct AttentionShape {
  std::size_t tokens = 0, heads = 0, head_width = 0;
};

// Computes softmax(scale * Q K^T) V for each head, with both products in 16-bit integers. A token's row of `projected`
// holds the queries of all heads, then the keys, then the values. Its row of the result, `mixed`, is a third as long.
void attend(std::span<const float> projected, const AttentionShape& shape, float scale, std::span<float> mixed);

}  // namespace imk

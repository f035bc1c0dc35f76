#pragma once

#include <cstddef>
#include <span>

namespace imk {

struct AttentionShape {
  std::size_t tokens = 0, heads = 0, head_width = 0;
};

// softmax(scale * Q K^T) V for each head, with both products in 16 bits. A token's row of `projected` holds its
// queries, then its keys, then its values, each head after head. Its row of `mixed` is a third as long.
void attend(std::span<const float> projected, const AttentionShape& shape, float scale, std::span<float> mixed);

}  // namespace imk

#pragma once

#include <cstdint>

#include "pipeline/kernels/gram.hpp"

// Items with a byte for each value.
namespace imk {

// Byte b at place i of an item stands for low[i] + b * step[i], where i wraps round at their length. An IM item has a
// range for each center and dimension; a Matching item, whose length varies, one for each dimension. The places of
// norms hold nothing, since norms are computed again.
struct ValueRanges {
  std::vector<float> low, step;
};

ValueRanges ranges_of(KernelKind kind, std::span<const Item> items, std::size_t dimension);
void round_item(Item item, const ValueRanges& ranges, std::span<std::uint8_t> bytes);
// Restores whole vectors from `bytes`, which began at place `first` of their item. `out` needs kMaxLanes floats to
// spare.
void restore_vectors(std::span<const std::uint8_t> bytes, std::size_t first, const ValueRanges& ranges,
                     std::size_t dimension, float* out);

}  // namespace imk

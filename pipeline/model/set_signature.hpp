#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace imk {

// Hashes of a set's rows, independent of their order, by which copies are found. Another set is a copy if its hashes[0]
// equals any of this set's hashes.
struct SetSignature {
  // Adds whole rows.
  void add(std::span<const float> values, std::size_t width);

  // Of the values as they are, rounded to 16-bit floats, and rounded to bfloat16.
  std::array<std::uint64_t, 3> hashes{};
};

}  // namespace imk

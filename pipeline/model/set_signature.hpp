#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace imk {

// What a set's copies are found by: hashes of its rows, in any order. Another set is a copy of it if the other's exact
// hash is one of these.
struct SetSignature {
  // Adds whole rows.
  void add(std::span<const float> values, std::size_t width);

  // Of the values as they are, rounded to 16-bit floats, and rounded to bfloat16.
  std::array<std::uint64_t, 3> hashes{};
};

}  // namespace imk

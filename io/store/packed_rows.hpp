#pragma once

#include <array>
#include <span>
#include <vector>

#include "io/store/stored_file.hpp"

namespace imk::io {

// How each value of a row is stored.
enum class Packing {
  kFloat32,
  kFloat16,
  kSteps,   // a signed byte, which counts multiples of the quantum
  kLevels,  // 4 bits, which choose one of kLevelValues, in units of the column's deviation; the low bits come first
};

// The 16 levels that round a logistic distribution of variance 1 with the least squared error. Its tails are as heavy
// as those of a network's principal components, and rare parts of images lie in those tails.
inline constexpr std::array kLevelValues{-3.75F, -2.62F, -1.94F, -1.45F, -1.06F, -0.72F, -0.42F, -0.14F,
                                         0.14F,  0.42F,  0.72F,  1.06F,  1.45F,  1.94F,  2.62F,  3.75F};

// Rows of numbers, in the bytes that a file holds them in.
struct PackedRows {
  std::size_t columns = 0;
  Packing packing = Packing::kFloat32;
  float quantum = 0;              // for kSteps
  std::vector<float> deviations;  // for kLevels: a positive value for each column
  Bytes bytes;

  // The type and the number of the values that a file has for one row.
  [[nodiscard]] RowLayout layout() const;
  // Rounds whole rows of values to the packing, and appends them.
  void append(std::span<const float> values);
  // Writes `count` rows from row `first` on to `out`, as floats.
  void unpack(std::size_t first, std::size_t count, float* out) const;
};

}  // namespace imk::io

#pragma once

#include "io/store/shard.hpp"
#include "pipeline/arrays/matrix.hpp"

namespace imk {

// One image of a shard.
struct StoredImage {
  const io::Shard& shard;
  std::size_t slot = 0;

  [[nodiscard]] std::size_t count(std::size_t feature) const { return shard.features[feature].count(slot); }
  // The image's descriptors, cut into ranges that take little memory as floats, even if the set is huge.
  [[nodiscard]] std::vector<Range> pieces(std::size_t feature) const;
  // Writes one descriptor, followed by its position.
  void copy_row(std::size_t feature, std::size_t row, float* out) const;
  // These two reshape `out`.
  void copy_descriptors(std::size_t feature, Range rows, Matrix& out) const;
  void copy_positions(std::size_t feature, Range rows, Matrix& out) const;
};

}  // namespace imk

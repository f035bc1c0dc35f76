#pragma once

#include <cstdint>

#include "pipeline/arrays/exact_sum.hpp"
#include "pipeline/arrays/matrix.hpp"

namespace imk {

// How shards hold the descriptors of sets: as their leading principal components, a byte each.
struct SetBasis {
  static constexpr float kQuantum = 1.0F / 127;

  // Each dimension is first multiplied by its gain, so that none drowns the others for being in another unit. A set's
  // mean is stored in the same way.
  std::vector<float> gains, center;
  Matrix axes;      // width x components, orthonormal
  float reach = 1;  // of a stored value of 1, along its axis

  [[nodiscard]] bool is_empty() const { return center.empty(); }
  // Writes the components of whole descriptors as multiples of kQuantum. Idle threads help.
  void reduce(std::span<const float> descriptors, std::span<std::int8_t> steps) const;

  // The first dimensions as they are, for work that is only sized or timed.
  static SetBasis stand_in(std::size_t width, std::size_t components);
  // `sample` is as `fit_normalization` takes it.
  static SetBasis fitted(const Matrix& sample, std::size_t components, const Reduction& sum_over_ranks);
};

}  // namespace imk

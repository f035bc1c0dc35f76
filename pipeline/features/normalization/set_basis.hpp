#pragma once

#include <cstdint>

#include "pipeline/arrays/exact_sum.hpp"
#include "pipeline/arrays/matrix.hpp"

namespace imk {

// The PCA basis in which shards store imported descriptor sets, with one byte for each leading component.
struct SetBasis {
  static constexpr float kQuantum = 1.0F / 127;

  // Each dimension is first multiplied by its gain, so that one in a larger unit does not dominate. `center` is the
  // mean descriptor after those gains. The gains also apply to the stored mean of each set.
  std::vector<float> gains, center;
  Matrix axes;      // width x components, orthonormal
  float reach = 1;  // the component that 127 steps stand for; larger components are clamped

  [[nodiscard]] bool is_empty() const { return center.empty(); }
  // Projects the descriptors, and writes component / reach in multiples of kQuantum. Idle threads help.
  void reduce(std::span<const float> descriptors, std::span<std::int8_t> steps) const;

  // A basis that just keeps the first dimensions, for estimates of memory and time.
  static SetBasis stand_in(std::size_t width, std::size_t components);
  // Collective. `sample` is this rank's block of raw rows, as for fit_normalization.
  static SetBasis fitted(const Matrix& sample, std::size_t components, const Reduction& sum_over_ranks);
};

}  // namespace imk

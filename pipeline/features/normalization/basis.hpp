#pragma once

#include <cstdint>

#include "pipeline/arrays/exact_sum.hpp"
#include "pipeline/arrays/matrix.hpp"

namespace imk {

// The principal components in which shards store a network's cells, or imported descriptor sets.
struct Basis {
  static constexpr float kQuantum = 1.0F / 127;

  // Each dimension is first multiplied by its gain, so that one in a larger unit does not dominate. `center` is the
  // mean descriptor after those gains. The gains also apply to the stored mean of each set.
  std::vector<float> gains, center;
  Matrix axes;      // width x components, orthonormal
  float reach = 1;  // the component that a stored value of 1 stands for
  // Of each component of cells, which are stored in 4 bits. Empty for sets, whose components are stored in bytes.
  std::vector<float> deviations;

  // The components of the descriptors. Reshapes `components`.
  void project(std::span<const float> descriptors, Matrix& components) const;
  // Writes component / reach in multiples of kQuantum, clamped to 1. Idle threads help.
  void project_to_steps(std::span<const float> descriptors, std::span<std::int8_t> steps) const;

  // A basis that just keeps the first dimensions. It stands in until the real basis is fitted.
  static Basis stand_in(std::size_t width, std::size_t components, bool of_cells);
  // Collective. A basis of the same kind and shape for `sample`, this rank's block of rows as for fit_normalization.
  [[nodiscard]] Basis fitted_to(const Matrix& sample, const Reduction& sum_over_ranks) const;
};

}  // namespace imk

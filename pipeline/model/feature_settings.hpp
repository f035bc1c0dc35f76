#pragma once

#include "pipeline/features/feature_type.hpp"
#include "pipeline/options/options.hpp"

namespace imk {

// The values of the per-feature options for one feature type.
struct FeatureSettings {
  FeatureSettings(const Options& options, const FeatureType& type);

  // The dimension of a normalized descriptor.
  [[nodiscard]] std::size_t dimension() const { return components + (position_weight > 0 ? 2 : 0); }
  // The dimension of the vectors that the kernel compares.
  [[nodiscard]] std::size_t kernel_dimension() const { return center_components > 0 ? center_components : dimension(); }

  bool discriminative;  // the centers come from the discriminative search
  Scaling scaling;
  std::size_t components, centers, neighbors;
  double position_weight, whitening, fuzzifier;
  std::size_t center_components = 0;  // the axes of each center; 0 if its selections stay whole
};

}  // namespace imk

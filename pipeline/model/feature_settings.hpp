#pragma once

#include "pipeline/features/feature_type.hpp"
#include "pipeline/options/options.hpp"

namespace imk {

// What the per-feature options come to for one feature type.
struct FeatureSettings {
  FeatureSettings(const Options& options, const FeatureType& type);

  // Of a normalized descriptor.
  [[nodiscard]] std::size_t dimension() const { return components + (position_weight > 0 ? 2 : 0); }

  bool discriminative;  // its centers are searched for
  Scaling scaling;
  std::size_t components, centers, neighbors;
  double position_weight, whitening, fuzzifier;
};

}  // namespace imk

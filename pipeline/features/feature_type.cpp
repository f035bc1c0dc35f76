#include "pipeline/features/feature_type.hpp"

#include <algorithm>
#include <array>

#include "pipeline/features/jets.hpp"
#include "pipeline/features/patches.hpp"
#include "pipeline/features/sift.hpp"

namespace imk {

std::span<const FeatureType> feature_types() {
  static constexpr std::array kTypes{
      FeatureType{"jets", kFirstOrderJet, Scaling::kPerDimension, 0, 0, describe_jets},
      FeatureType{"jets2", kSecondOrderJet, Scaling::kPerDimension, 0, 0, describe_jets2},
      FeatureType{"sift", kSiftDimension, Scaling::kPca, 48, 1.0F / 256, describe_sift},
      FeatureType{"dense-sift", kSiftDimension, Scaling::kPca, 48, 1.0F / 256, describe_dense_sift},
      FeatureType{"opponent-jets", kSecondOrderJet, Scaling::kPerDimension, 0, 0, describe_opponent_jets},
      FeatureType{"patches", kPatchDimension, Scaling::kPca, 29, 1.0F / 160, describe_patches},
  };
  return kTypes;
}

const FeatureType* find_feature_type(std::string_view name) {
  const auto types = feature_types();
  const auto found = std::find_if(types.begin(), types.end(), [&](const FeatureType& t) { return t.name == name; });
  return found == types.end() ? nullptr : &*found;
}

}  // namespace imk

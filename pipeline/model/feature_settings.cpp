#include "pipeline/model/feature_settings.hpp"

#include <algorithm>

namespace imk {

FeatureSettings::FeatureSettings(const Options& options, const FeatureType& type)
    : discriminative(type.variant_of || (options.centers_from == CentersFrom::kDiscriminative &&
                                         searches_centers(options) && !type.whole_image)),
      scaling(type.scaling),
      components(type.dimension),
      centers(type.whole_image ? 1 : options.centers.of(type.extractor, discriminative)),
      neighbors(options.neighbors.of(type.extractor, discriminative)),
      position_weight(type.has_positions ? options.position_weight.of(type.extractor, discriminative) : 0),
      whitening(options.whitening.of(type.extractor)),
      fuzzifier(options.fuzzifier.of(type.extractor)) {
  const std::size_t asked = options.components.of(type.extractor);
  if (type.reducible && asked > 0 && asked < components) scaling = Scaling::kPca;
  if (scaling == Scaling::kPca) components = std::min(components, asked > 0 ? asked : type.components);
  const std::size_t axes = options.center_components.of(type.extractor, discriminative);
  const bool has_centers = options.kernel.kind == KernelKind::kIntermediate && !type.whole_image;
  if (has_centers && axes < dimension()) center_components = axes;
}

}  // namespace imk

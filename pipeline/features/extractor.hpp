#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "pipeline/features/feature_type.hpp"

namespace imk {

// Turns an image into descriptors of one or more feature types. It may hold state, and learn its dimensions from that.
//
// Its descriptors depend on the image and the settings alone, never on the thread or on earlier images. They are
// finite, and an image gets from 1 to `max_points` of each type.
class Extractor {
 public:
  virtual ~Extractor() = default;

  [[nodiscard]] virtual std::vector<FeatureType> types() const = 0;
  // For any thread. The image is RGB from 0 to 255, as bytes or floats. `out` has an empty set for each type.
  virtual void describe(const cv::Mat& image, std::span<DescriptorSet> out) const = 0;
};

struct ExtractorSettings {
  std::size_t max_points = 0;
};

// A row of the table in extractors.cpp, and a name for --features.
struct ExtractorKind {
  std::string name;
  int revision = 1;  // raise it when its descriptors change, so that stored ones are not taken for the new
  std::function<std::unique_ptr<Extractor>(const ExtractorSettings&)> make;
};

const std::vector<ExtractorKind>& extractor_kinds();
// The name must be one of the table's.
const ExtractorKind& extractor_kind(std::string_view name);

}  // namespace imk

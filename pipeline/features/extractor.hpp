#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "pipeline/features/feature_type.hpp"
#include "pipeline/features/network/engine.hpp"

namespace imk {

// One image that an extractor cannot describe. It is skipped with this reason, and the job goes on.
struct UnusableImage : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// An image from 0 to 255, as bytes or floats.
struct Pixels {
  const cv::Mat& rgb;
  const std::vector<cv::Mat>& bands;  // for the kinds that see all bands, which get no `rgb`
};

// For the log.
struct Remarks {
  std::vector<std::string> notes, warnings;
  double input_aspect = 0;  // the width over the height to which it stretches an image, if it does
};

// Bytes, for the plan.
struct ExtractorMemory {
  double rank = 0, thread = 0;
  double model = 0;  // on disk
};

// Turns an image into descriptors of one or more feature types. It may hold state, and learn its dimensions from that.
//
// Its descriptors depend on the image and the settings alone, never on the thread or on earlier images. They are
// finite, and an image gets from 1 to `max_points` of each type.
class Extractor {
 public:
  virtual ~Extractor() = default;

  [[nodiscard]] virtual std::vector<FeatureType> types() const = 0;
  // For any thread. `out` has an empty set for each type.
  virtual void describe(const Pixels& image, std::span<DescriptorSet> out) const = 0;

  [[nodiscard]] virtual Remarks remarks() const { return {}; }
  // Why its descriptors cannot be right, with the fix; or empty. Finding out may take as long as two images.
  [[nodiscard]] virtual std::string fault() const { return {}; }
  [[nodiscard]] virtual ExtractorMemory memory() const { return {}; }
};

// What is left empty comes from the network's metadata.
struct NetworkSettings {
  std::vector<std::string> outputs;
  std::vector<double> mean, deviation;  // one or three, for pixels from 0 to 1
  bool before_format_4 = false;         // at most 8 tokens can then come before a grid
};

struct ExtractorSettings {
  std::size_t max_points = 0;
  std::size_t band_count = 0;  // of the corpus's images
  NetworkSettings network;
  const NetworkFiles* network_files = nullptr;  // needed only while the extractor is made
  // An extractor of several types makes only these, and those that they are means of. Empty stands for all.
  std::vector<std::string> only_types;

  [[nodiscard]] bool wants(const std::string& type) const {
    return only_types.empty() || std::find(only_types.begin(), only_types.end(), type) != only_types.end();
  }
};

// A row of the table in extractors.cpp, and a name for --features.
struct ExtractorKind {
  std::string name;
  int revision = 1;  // raise it when its descriptors change, so that stored ones are not taken for the new
  // Throws std::invalid_argument for settings that it cannot work with.
  std::function<std::unique_ptr<Extractor>(const ExtractorSettings&)> make;
  bool sees_all_bands = false;
};

const std::vector<ExtractorKind>& extractor_kinds();
// The name must be one of the table's.
const ExtractorKind& extractor_kind(std::string_view name);

}  // namespace imk

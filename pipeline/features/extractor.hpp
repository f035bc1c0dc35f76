// The interface of all feature extractors. The table in extractors.cpp lists them.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "pipeline/features/feature_type.hpp"
#include "pipeline/features/network/gpu_network.hpp"

namespace imk {

// Thrown for an image that an extractor cannot describe. The image is skipped with this reason, and the job goes on.
struct UnusableImage : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// An image with values from 0 to 255, as bytes or floats.
struct Pixels {
  const cv::Mat& rgb;
  const std::vector<cv::Mat>& bands;  // given instead of `rgb` if the extractor's kind `sees_all_bands`
};

// What an extractor has to say about itself in the log.
struct Remarks {
  std::vector<std::string> notes, warnings;
  double input_aspect = 0;  // the width / height to which the extractor stretches images; 0 if it does not
};

// The bytes that an extractor needs, for the memory plan.
struct ExtractorMemory {
  double rank = 0, thread = 0;
  double model = 0;  // on disk
};

// Turns an image into descriptors of one or more feature types. It may hold state, such as a loaded network.
// The descriptors must be finite, and depend only on the image and the settings, never on the thread or on earlier
// images. An image gets from 1 to `max_points` descriptors of each type.
class Extractor {
 public:
  virtual ~Extractor() = default;

  [[nodiscard]] virtual std::vector<FeatureType> types() const = 0;
  // Thread-safe. `out` has an empty set for each type.
  virtual void describe(const Pixels& image, std::span<DescriptorSet> out) const = 0;

  [[nodiscard]] virtual Remarks remarks() const { return {}; }
  // Why the descriptors would be wrong, and the fix; empty if all is well. May take as long as describing two images.
  [[nodiscard]] virtual std::string fault() const { return {}; }
  [[nodiscard]] virtual ExtractorMemory memory() const { return {}; }
  // If the settings ask for it, moves the work to one of the visible GPUs, which `place` chooses, unless it is there
  // already. Every thread that describes must come after a call. Throws std::invalid_argument.
  [[nodiscard]] virtual const GpuNetwork* start_gpu(std::size_t /*place*/) const { return nullptr; }
};

// Empty members are read from the network's metadata.
struct NetworkSettings {
  std::vector<std::string> outputs;
  std::vector<double> mean, deviation;  // one value, or one for each of R, G and B, for pixels from 0 to 1
  std::size_t cell_components = 0;      // the principal components in which cells are stored; 0 stores all channels
  bool before_format_4 = false;         // for models of earlier formats, which allow at most 8 tokens before a grid
  bool on_gpu = false;
};

struct ExtractorSettings {
  std::size_t max_points = 0;
  std::size_t band_count = 0;  // of the corpus's images
  NetworkSettings network;
  const NetworkFiles* network_files = nullptr;  // needed only while the extractor is made
  // The types to make, along with any type whose mean is among them. Empty means all types.
  std::vector<std::string> only_types;

  [[nodiscard]] bool wants(const std::string& type) const {
    return only_types.empty() || std::find(only_types.begin(), only_types.end(), type) != only_types.end();
  }
};

// A row of the table in extractors.cpp, and a name for --features.
struct ExtractorKind {
  std::string name;
  int revision = 1;  // raise it whenever the descriptors change, so that stored descriptors are not reused
  // Throws std::invalid_argument for settings that it cannot work with.
  std::function<std::unique_ptr<Extractor>(const ExtractorSettings&)> make;
  bool sees_all_bands = false;
};

const std::vector<ExtractorKind>& extractor_kinds();
// The name must be one of the table's.
const ExtractorKind& extractor_kind(std::string_view name);

}  // namespace imk

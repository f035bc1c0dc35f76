#pragma once

#include <optional>

#include "io/image/decode.hpp"
#include "io/shard.hpp"
#include "pipeline/features/extractor.hpp"
#include "pipeline/options/options.hpp"

namespace imk {

struct Description {
  std::vector<DescriptorSet> sets;  // one for each feature type
  std::string problem;              // why the sets are empty, if they are
};

// From an input's bytes to its descriptors, the same way for a run and for a prediction.
class Describer {
 public:
  // `imported_dimension` is 0 for images, and otherwise that of the user's own descriptors.
  // With `only_types`, it leaves out the other types of an extractor that has several. Throws InputError for a network
  // that it cannot use.
  Describer(const Options& options, std::size_t imported_dimension, const NetworkFiles& network,
            const std::vector<std::string>& only_types = {});

  [[nodiscard]] const std::vector<FeatureType>& types() const { return types_; }
  [[nodiscard]] std::size_t imported_dimension() const { return extractors_.empty() ? types_[0].dimension : 0; }
  [[nodiscard]] const io::DecodeLimits& limits() const { return limits_; }
  [[nodiscard]] const io::Key& key() const { return key_; }
  // Adds the bytes of its network, if it has one.
  [[nodiscard]] io::Key with_network(const io::Key& key) const { return network_key_ ? key.with(*network_key_) : key; }
  [[nodiscard]] Remarks remarks() const;
  [[nodiscard]] ExtractorMemory memory() const;

  // These are for any thread, and reuse the memory of `out`. The bytes are an image file's, or the floats of the user's
  // own descriptors.
  void describe(std::span<const std::byte> bytes, Description& out) const;
  // RGB pixels of any depth give what a file of them would.
  void describe_pixels(const cv::Mat& rgb, Description& out) const;
  [[nodiscard]] io::Shard empty_shard() const;

 private:
  struct Step {
    std::shared_ptr<const Extractor> extractor;
    Range types;  // those that it makes
  };

  void clear(Description& out) const;
  void describe_image(const std::function<cv::Mat()>& load, Description& out) const;

  std::vector<Step> extractors_;
  std::vector<FeatureType> types_;
  io::DecodeLimits limits_;
  io::Key key_;
  std::optional<io::Key> network_key_;
};

void append_image(io::Shard& shard, std::uint64_t content, const Description& description);

// One image of a shard.
struct StoredImage {
  const io::Shard& shard;
  std::size_t slot = 0;

  // Writes one descriptor, followed by its position.
  void copy_row(std::size_t feature, std::size_t row, float* out) const;
  // Reshapes `raw` to all such rows.
  void copy_rows(std::size_t feature, Matrix& raw) const;
};

}  // namespace imk

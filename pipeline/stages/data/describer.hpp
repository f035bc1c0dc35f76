#pragma once

#include "io/image/decode.hpp"
#include "io/shard.hpp"
#include "pipeline/features/feature_type.hpp"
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
  Describer(const Options& options, std::size_t imported_dimension);

  [[nodiscard]] const std::vector<FeatureType>& types() const { return types_; }
  [[nodiscard]] std::size_t imported_dimension() const { return types_[0].imported() ? types_[0].dimension : 0; }
  [[nodiscard]] const io::DecodeLimits& limits() const { return limits_; }
  [[nodiscard]] const io::Key& key() const { return key_; }

  // For any thread. Reuses the memory of `out`.
  void describe(std::span<const std::byte> bytes, Description& out) const;
  [[nodiscard]] io::Shard empty_shard() const;

 private:
  std::vector<FeatureType> types_;
  Indices max_points_;
  io::DecodeLimits limits_;
  io::Key key_;
};

// 0 if the entries are images.
std::size_t imported_dimension_of(const io::Entries& entries);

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

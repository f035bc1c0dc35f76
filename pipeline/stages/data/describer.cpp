#include "pipeline/stages/data/describer.hpp"

#include "io/corpus/descriptor_sets.hpp"
#include "io/error.hpp"

namespace imk {

Describer::Describer(const Options& options, std::size_t imported_dimension)
    : limits_{static_cast<int>(std::min<std::size_t>(options.max_side, INT_MAX)),
              static_cast<double>(options.max_pixels)},
      key_(imported_dimension > 0 ? io::Key().with(imported_dimension) : options.key(Stage::kExtract)) {
  if (imported_dimension > 0) {
    types_ = {imported_feature_type(imported_dimension)};
    return;
  }
  for (const auto& name : options.features) {
    types_.push_back(*find_feature_type(name));
    max_points_.push_back(options.max_points.of(name));
  }
}

void Describer::describe(std::span<const std::byte> bytes, Description& out) const {
  out.problem.clear();
  out.sets.resize(types_.size());
  for (DescriptorSet& set : out.sets) set.clear();
  if (imported_dimension() > 0) {
    DescriptorSet& set = out.sets[0];
    set.values.resize(bytes.size() / sizeof(float));
    std::memcpy(set.values.data(), bytes.data(), bytes.size());
    set.positions.resize(2 * set.values.size() / imported_dimension());
    return;
  }
  try {
    const cv::Mat image = io::decode_image(bytes, limits_);
    for (std::size_t f = 0; f < types_.size(); ++f) types_[f].describe(image, max_points_[f], out.sets[f]);
  } catch (const io::BadImage& bad) {
    out.problem = bad.what();
  }
}

io::Shard Describer::empty_shard() const {
  io::Shard shard;
  for (const FeatureType& type : types_) {
    shard.features.push_back({std::string(type.name), type.dimension, type.quantum});
  }
  return shard;
}

std::size_t imported_dimension_of(const io::Entries& entries) {
  const bool imported = !entries.empty() && entries[0].storage == io::Storage::kDescriptorRows;
  return imported ? io::descriptor_dimension(entries[0].file) : 0;
}

void append_image(io::Shard& shard, std::uint64_t content, const Description& description) {
  auto status = description.problem.empty() ? io::ImageStatus::kOk : io::ImageStatus::kSkipped;
  for (std::size_t f = 0; f < shard.features.size(); ++f) {
    shard.features[f].append(description.sets[f].values, description.sets[f].positions);
    if (description.sets[f].no_points) status = io::ImageStatus::kNoPoints;
  }
  shard.contents.push_back(content);
  shard.statuses.push_back(static_cast<std::int8_t>(status));
  shard.reasons.push_back(description.problem);
}

void StoredImage::copy_row(std::size_t feature, std::size_t row, float* out) const {
  const io::ShardFeatures& features = shard.features[feature];
  const std::size_t at = features.offsets[slot] + row;
  features.copy(at, out);
  out[features.dimension] = features.positions[2 * at];
  out[features.dimension + 1] = features.positions[2 * at + 1];
}

void StoredImage::copy_rows(std::size_t feature, Matrix& raw) const {
  raw.reshape(shard.features[feature].count(slot), shard.features[feature].dimension + 2);
  for (std::size_t row = 0; row < raw.rows; ++row) copy_row(feature, row, raw.at(row));
}

}  // namespace imk

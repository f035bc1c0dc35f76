#include "pipeline/model/stored_image.hpp"

#include "pipeline/arrays/parallel.hpp"

namespace imk {

std::vector<Range> StoredImage::pieces(std::size_t feature) const { return runs_of(count(feature), kRowsOfPiece); }

void StoredImage::copy_descriptors(std::size_t feature, Range rows, Matrix& out) const {
  const io::ShardFeatures& features = shard.features[feature];
  out.reshape(rows.size(), features.descriptors.columns);
  features.descriptors.unpack(features.offsets[slot] + rows.first, rows.size(), out.at(0));
}

void StoredImage::copy_positions(std::size_t feature, Range rows, Matrix& out) const {
  const io::ShardFeatures& features = shard.features[feature];
  out.reshape(rows.size(), 2);
  features.unpack_positions(features.offsets[slot] + rows.first, rows.size(), out.at(0));
}

void StoredImage::copy_row(std::size_t feature, std::size_t row, float* out) const {
  const io::ShardFeatures& features = shard.features[feature];
  features.descriptors.unpack(features.offsets[slot] + row, /*count=*/1, out);
  features.unpack_positions(features.offsets[slot] + row, /*count=*/1, out + features.descriptors.columns);
}

}  // namespace imk

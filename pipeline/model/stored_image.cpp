#include "pipeline/model/stored_image.hpp"

#include "pipeline/arrays/parallel.hpp"

namespace imk {

std::vector<Range> StoredImage::pieces(std::size_t feature) const { return runs_of(count(feature), kRowsOfPiece); }

void StoredImage::copy_row(std::size_t feature, std::size_t row, float* out) const {
  const io::ShardFeatures& features = shard.features[feature];
  const std::size_t at = features.offsets[slot] + row;
  features.copy(at, out);
  out[features.dimension] = features.positions[2 * at];
  out[features.dimension + 1] = features.positions[2 * at + 1];
}

void StoredImage::copy_rows(std::size_t feature, Range rows, Matrix& raw) const {
  raw.reshape(rows.size(), shard.features[feature].dimension + 2);
  for (std::size_t r = 0; r < raw.rows; ++r) copy_row(feature, rows.first + r, raw.at(r));
}

}  // namespace imk

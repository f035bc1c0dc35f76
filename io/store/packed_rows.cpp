#include "io/store/packed_rows.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <opencv2/core.hpp>

namespace imk::io {
namespace {

constexpr unsigned kLevelBits = 4, kLevelMask = (1U << kLevelBits) - 1;

// `count` numbers of an OpenCV type, as a matrix that does not own them.
cv::Mat as_matrix(const void* numbers, std::size_t count, int type) {
  return {1, static_cast<int>(count), type, const_cast<void*>(numbers)};
}

void pack_steps(std::span<const float> values, float quantum, std::byte* out) {
  std::ranges::transform(values, out, [scale = 1 / quantum](float value) {
    const int rounded = static_cast<int>(value * scale + 1024.5F) - 1024;  // truncation rounds down above zero
    return static_cast<std::byte>(std::clamp(rounded, -127, 127));
  });
}

// The number of the level that is nearest to `value`. The loop has no branch, so that it compiles to SIMD.
unsigned nearest_level(float value) {
  constexpr auto kBounds = [] {
    std::array<float, kLevelValues.size()> bounds{};
    for (std::size_t i = 1; i < bounds.size(); ++i) bounds[i - 1] = (kLevelValues[i - 1] + kLevelValues[i]) / 2;
    bounds.back() = HUGE_VALF;
    return bounds;
  }();
  unsigned level = 0;
  for (const float bound : kBounds) level += value > bound ? 1 : 0;
  return level;
}

void pack_levels(std::span<const float> values, const std::vector<float>& deviations, std::byte* out) {
  const std::size_t columns = deviations.size();
  for (std::size_t first = 0; first < values.size(); first += columns, out += (columns + 1) / 2) {
    for (std::size_t k = 0; k < columns; ++k) {
      out[k / 2] |= static_cast<std::byte>(nearest_level(values[first + k] / deviations[k]) << (k % 2 * kLevelBits));
    }
  }
}

void unpack_levels(const std::byte* packed, std::size_t rows, const std::vector<float>& deviations, float* out) {
  static constexpr auto kLevelsOfByte = [] {
    std::array<std::array<float, 2>, 1U << 2 * kLevelBits> levels{};
    for (unsigned byte = 0; byte < levels.size(); ++byte) {
      levels[byte] = {kLevelValues[byte & kLevelMask], kLevelValues[byte >> kLevelBits]};
    }
    return levels;
  }();
  const std::size_t columns = deviations.size();
  for (std::size_t row = 0; row < rows; ++row, out += columns) {
    for (std::size_t k = 0; k + 1 < columns; k += 2) {
      const std::array<float, 2> levels = kLevelsOfByte[std::to_integer<unsigned>(*packed++)];
      const std::array scaled{levels[0] * deviations[k], levels[1] * deviations[k + 1]};
      std::memcpy(out + k, scaled.data(), sizeof(scaled));
    }
    if (columns % 2 == 1) out[columns - 1] = kLevelsOfByte[std::to_integer<unsigned>(*packed++)][0] * deviations.back();
  }
}

}  // namespace

RowLayout PackedRows::layout() const {
  if (packing == Packing::kFloat32) return {Element::kFloat32, sizeof(float), columns};
  if (packing == Packing::kFloat16) return {Element::kFloat16, sizeof(float) / 2, columns};
  if (packing == Packing::kSteps) return {Element::kInt8, 1, columns};
  return {Element::kByte, 1, (columns + 1) / 2};
}

void PackedRows::append(std::span<const float> values) {
  if (values.empty()) return;
  const std::size_t first = bytes.size();
  bytes.resize(first + values.size() / columns * layout().bytes());
  std::byte* out = bytes.data() + first;
  if (packing == Packing::kSteps) return pack_steps(values, quantum, out);
  if (packing == Packing::kLevels) return pack_levels(values, deviations, out);
  const int type = packing == Packing::kFloat16 ? CV_16F : CV_32F;
  as_matrix(values.data(), values.size(), CV_32F).convertTo(as_matrix(out, values.size(), type), type);
}

void PackedRows::unpack(std::size_t first, std::size_t count, float* out) const {
  const std::byte* packed = bytes.data() + first * layout().bytes();
  if (packing == Packing::kLevels) return unpack_levels(packed, count, deviations, out);
  const bool has_steps = packing == Packing::kSteps;
  const int type = has_steps ? CV_8S : packing == Packing::kFloat16 ? CV_16F : CV_32F;
  const std::size_t size = count * columns;
  as_matrix(packed, size, type).convertTo(as_matrix(out, size, CV_32F), CV_32F, has_steps ? quantum : 1);
}

}  // namespace imk::io

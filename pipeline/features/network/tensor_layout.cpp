#include "pipeline/features/network/tensor_layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace imk {
namespace {

constexpr std::size_t kUsualSide = 224, kUsualChannels = 3;
constexpr std::size_t kFewLeadingTokens = 8;

bool is_channel_count(std::int64_t length) { return length == 1 || length == kUsualChannels; }

std::size_t length_or(std::int64_t length, std::size_t usual) {
  return length > 0 ? static_cast<std::size_t>(length) : usual;
}

// Whether some stride, give or take its rounding, cuts the image into this grid.
bool has_proportions(std::size_t rows, std::size_t columns, const ImageLayout& image) {
  const std::size_t across = columns * image.height, down = rows * image.width;
  return std::max(across, down) - std::min(across, down) < std::max(image.height, image.width);
}

OutputLayout vector_of(std::size_t channels) { return {.channels = channels, .leading = 1}; }

OutputLayout map_of(std::size_t first, std::size_t second, std::size_t third, const ImageLayout& image) {
  if (second * third == 1) return vector_of(first);
  OutputLayout map{.channels = first, .rows = second, .columns = third, .is_map = true, .channels_first = true};
  const bool may_be_last = has_proportions(first, second, image);
  if (may_be_last && (image.channels_last || !has_proportions(second, third, image))) {
    if (first * second == 1) return vector_of(third);
    map = {.channels = third, .rows = first, .columns = second, .is_map = true};
  }
  map.cells = map.rows * map.columns;
  return map;
}

// Whether a usual transformer patch size, 14 or a power of 2, cuts the image into exactly this grid.
bool has_usual_patches(const OutputLayout& grid, const ImageLayout& image) {
  constexpr std::size_t kOtherUsualPatch = 14;
  const std::size_t patch = image.height / grid.rows;
  const bool exact = patch * grid.rows == image.height && patch * grid.columns == image.width;
  return exact && (std::has_single_bit(patch) || patch == kOtherUsualPatch);
}

OutputLayout tokens_of(std::size_t count, std::size_t channels, const ImageLayout& image, bool few_registers) {
  if (count == 1) return vector_of(channels);
  const double tallness = static_cast<double>(image.height) / static_cast<double>(image.width);
  std::vector<OutputLayout> grids;  // the largest first
  for (std::size_t leading = 0; leading + 1 < count && leading <= std::max(kFewLeadingTokens, count / 2); ++leading) {
    const std::size_t cells = count - leading;
    const auto rows =
        static_cast<std::size_t>(std::max(1.0, std::round(std::sqrt(static_cast<double>(cells) * tallness))));
    if (cells % rows == 0 && has_proportions(rows, cells / rows, image)) {
      grids.push_back(
          {.channels = channels, .leading = leading, .cells = cells, .rows = rows, .columns = cells / rows});
    }
  }
  // With many register tokens, the largest grid may fit only by chance, so a usual patch size is preferred.
  const bool has_no_registers = !grids.empty() && grids[0].leading <= 1;
  const auto usual =
      std::ranges::find_if(grids, [&](const OutputLayout& grid) { return has_usual_patches(grid, image); });
  if (!few_registers && !has_no_registers && usual != grids.end()) return *usual;
  if (!grids.empty() && grids[0].leading <= kFewLeadingTokens) return grids[0];
  return {.channels = channels, .cells = count};
}

}  // namespace

TensorShape ImageLayout::shape() const {
  const auto lengths = channels_last ? std::array{height, width, channels} : std::array{channels, height, width};
  TensorShape batch{1};
  batch.insert(batch.end(), lengths.begin(), lengths.end());
  return batch;
}

std::optional<ImageLayout> image_layout(const TensorShape& shape) {
  if (shape.size() != 4 || shape[0] > 1) return std::nullopt;
  if (!is_channel_count(shape[1]) && is_channel_count(shape[3])) {
    return ImageLayout{.channels = length_or(shape[3], kUsualChannels),
                       .height = length_or(shape[1], kUsualSide),
                       .width = length_or(shape[2], kUsualSide),
                       .channels_last = true};
  }
  if (!is_channel_count(shape[1]) && shape[1] > 0) return std::nullopt;
  return ImageLayout{.channels = length_or(shape[1], kUsualChannels),
                     .height = length_or(shape[2], kUsualSide),
                     .width = length_or(shape[3], kUsualSide)};
}

std::optional<OutputLayout> output_layout(const TensorShape& shape, const ImageLayout& image, bool few_registers) {
  if (shape.empty() || *std::min_element(shape.begin(), shape.end()) < 1) return std::nullopt;
  const std::vector<std::size_t> lengths(shape.begin(), shape.end());
  if (lengths.size() == 1) return vector_of(lengths[0]);
  if (lengths[0] != 1 || lengths.size() > 4) return std::nullopt;
  if (lengths.size() == 2) return vector_of(lengths[1]);
  if (lengths.size() == 3) return tokens_of(lengths[1], lengths[2], image, few_registers);
  return map_of(lengths[1], lengths[2], lengths[3], image);
}

OutputLayout on_grid(const OutputLayout& layout, std::size_t rows, std::size_t columns) {
  const std::size_t tokens = layout.leading + layout.cells, cells = rows * columns;
  if (layout.is_map || cells > tokens || tokens >= 2 * cells) return layout;
  return {.channels = layout.channels, .leading = tokens - cells, .cells = cells, .rows = rows, .columns = columns};
}

std::string shape_text(const TensorShape& shape) {
  std::string text;
  for (const std::int64_t length : shape) {
    if (!text.empty()) text += "x";
    text += length < 0 ? "?" : std::to_string(length);
  }
  return text.empty() ? "no shape" : text;
}

std::string layout_text(const OutputLayout& layout) {
  if (layout.cells == 0) return fmt::format("a vector of {}", layout.channels);
  if (layout.rows == 0) return fmt::format("{} tokens of {}, without positions", layout.cells, layout.channels);
  return fmt::format("{}x{} cells of {}{}{}", layout.rows, layout.columns, layout.channels,
                     layout.leading > 0 ? " and a class token" : "",
                     layout.leading > 1 ? fmt::format(", without the next {} of its tokens", layout.leading - 1) : "");
}

}  // namespace imk

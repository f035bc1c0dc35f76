#include "pipeline/model/input_kinds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/text/text.hpp"

namespace imk {
namespace {

// The fraction of a grid of pixels whose channels differ by more than compression explains.
template <class Sample>
double colored_share(const cv::Mat& rgb) {
  constexpr int kGridSide = 24;
  constexpr float kNoiseLevels = 3;
  double colored = 0;
  for (int row = 0; row < kGridSide; ++row) {
    const auto* line = rgb.ptr<cv::Vec<Sample, 3>>((2 * row + 1) * rgb.rows / (2 * kGridSide));
    for (int column = 0; column < kGridSide; ++column) {
      const auto& pixel = line[(2 * column + 1) * rgb.cols / (2 * kGridSide)];
      const auto [least, most] = std::minmax({pixel[0], pixel[1], pixel[2]});
      colored += most - least > kNoiseLevels ? 1 : 0;
    }
  }
  return colored / (kGridSide * kGridSide);
}

}  // namespace

std::string kind_of(const io::Image& image) {
  constexpr double kMostColoredInGray = 0.01;
  if (image.rgb.empty()) return "";
  const double colored =
      image.rgb.depth() == CV_8U ? colored_share<std::uint8_t>(image.rgb) : colored_share<float>(image.rgb);
  return colored > kMostColoredInGray ? "color" : "gray";
}

float size_of(const io::Image& image) {
  return std::sqrt(static_cast<float>((image.rgb.empty() ? image.bands[0] : image.rgb).total()));
}

std::string InputKinds::difference(const std::string& kind, float size, bool is_set) const {
  if (!kind.empty() && !kinds.empty() && !std::ranges::binary_search(kinds, kind)) {
    return is_set ? fmt::format("name the encoder {}, and the training sets {}", kind, io::some_of(kinds))
                  : fmt::format("are {}, and the training images {}", kind, kinds[0]);
  }
  const double ratio = telling_size_ratio(is_set);
  const bool smaller = size * ratio <= least_size, larger = size >= largest_size * ratio;
  if (size == 0 || least_size == 0 || !(smaller || larger)) return "";
  const char* way = smaller ? "smaller" : "larger";
  return is_set ? fmt::format("have far {} values than the training sets, as if in other units", way)
                : fmt::format("are far {} than the training images, which have {:.0f} to {:.0f} pixels a side", way,
                              least_size, largest_size);
}

std::string InputKinds::difference(const io::InputTable& inputs, bool are_sets) const {
  for (std::size_t row = 0; row < inputs.kinds.size(); ++row) {
    std::string found = difference(inputs.kinds[row], inputs.sizes[row], are_sets);
    if (!found.empty()) return found;
  }
  return "";
}

bool InputKinds::are_many(std::size_t differing, std::size_t inputs) const {
  constexpr double kTimesExpected = 8;
  return static_cast<double>(differing) > kTimesExpected * stray_share * static_cast<double>(inputs);
}

}  // namespace imk

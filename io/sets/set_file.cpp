#include "io/sets/set_file.hpp"

#include <fmt/ranges.h>
#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <opencv2/core.hpp>

#include "io/error.hpp"

namespace imk::io {

void SetFile::set_shape(std::vector<std::size_t> shape) {
  constexpr std::size_t kMostWidth = 1 << 20, kMostRows = INT32_MAX;
  const std::string as_given = fmt::format("({})", fmt::join(shape, ", "));
  if (std::ranges::count(shape, 0U) > 0) {
    throw BadImage("the set is empty, with the shape {}; give it a descriptor, or leave it out", as_given);
  }
  while (shape.size() > 2 && shape[0] == 1) shape.erase(shape.begin());
  if (shape.size() == 1) shape.insert(shape.begin(), 1);
  if (shape.size() != 2) {
    throw BadImage("it has the shape {}, and a set is descriptors x dimensions; reshape it", as_given);
  }
  if (shape[0] > kMostRows || shape[1] > kMostWidth) {
    throw BadImage("its shape {} is past the limit of ({}, {})", as_given, kMostRows, kMostWidth);
  }
  rows_ = shape[0];
  width_ = shape[1];
}

void SetFile::read(std::size_t first, std::span<float> values) const {
  read_rows(first, values);
  const cv::Mat all(1, static_cast<int>(values.size()), CV_32F, values.data());
  if (std::isfinite(cv::norm(all, cv::NORM_L1))) return;  // cv::norm sums in double, so finite floats cannot overflow
  const auto bad = std::ranges::find_if(values, [](float value) { return !std::isfinite(value); });
  if (bad == values.end()) return;
  throw BadImage("it holds NaN or infinity in row {}; remove or replace those descriptors",
                 first + static_cast<std::size_t>(bad - values.begin()) / width_);
}

std::uint64_t SetFile::stream(const std::function<void(std::span<const float>)>& take) const {
  constexpr std::size_t kPieceFloats = 2 << 20;
  const std::size_t step = kPieceFloats / width_;
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> hash(XXH3_createState(), XXH3_freeState);
  XXH3_64bits_reset(hash.get());
  std::vector<float> values;
  for (std::size_t first = 0; first < rows_; first += step) {
    values.resize(std::min(step, rows_ - first) * width_);
    read(first, values);
    XXH3_64bits_update(hash.get(), values.data(), values.size() * sizeof(float));
    take(values);
  }
  return XXH3_64bits_digest(hash.get());
}

void SetInMemory::read_rows(std::size_t first, std::span<float> values) const {
  std::ranges::copy(values_.subspan(first * width(), values.size()), values.begin());
}

}  // namespace imk::io

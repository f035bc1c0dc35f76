#include "io/sets/numpy_type.hpp"

#include <algorithm>
#include <map>
#include <opencv2/core.hpp>

namespace imk::io {
namespace {

using Conversion = void (*)(std::span<std::byte>, std::span<float>);

template <class Number>
void cast(std::span<std::byte> bytes, std::span<float> values) {
  const auto* numbers = reinterpret_cast<const Number*>(bytes.data());
  std::transform(numbers, numbers + values.size(), values.begin(),
                 [](Number number) { return static_cast<float>(number); });
}

void widen_halves(std::span<std::byte> bytes, std::span<float> values) {
  const auto count = static_cast<int>(values.size());
  cv::Mat(1, count, CV_16F, bytes.data()).convertTo(cv::Mat(1, count, CV_32F, values.data()), CV_32F);
}

const std::map<std::pair<char, std::size_t>, Conversion>& conversions() {
  static const std::map<std::pair<char, std::size_t>, Conversion> all{
      {{'f', 2}, widen_halves},        {{'f', 4}, cast<float>},         {{'f', 8}, cast<double>},
      {{'i', 1}, cast<std::int8_t>},   {{'i', 2}, cast<std::int16_t>},  {{'i', 4}, cast<std::int32_t>},
      {{'i', 8}, cast<std::int64_t>},  {{'u', 1}, cast<std::uint8_t>},  {{'u', 2}, cast<std::uint16_t>},
      {{'u', 4}, cast<std::uint32_t>}, {{'u', 8}, cast<std::uint64_t>}, {{'b', 1}, cast<std::uint8_t>}};
  return all;
}

}  // namespace

bool NumpyType::is_known() const { return conversions().contains({kind, size}); }

void NumpyType::to_floats(std::span<std::byte> bytes, std::span<float> values) const {
  for (std::size_t at = 0; is_swapped && at < bytes.size(); at += size) std::ranges::reverse(bytes.subspan(at, size));
  conversions().at({kind, size})(bytes, values);
}

}  // namespace imk::io

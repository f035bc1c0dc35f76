#include "pipeline/model/set_signature.hpp"

#include <algorithm>
#include <bit>
#include <opencv2/core.hpp>

#include "io/hash.hpp"

namespace imk {
namespace {

// To the nearest, with ties to the even one.
float as_bfloat16(float value) {
  constexpr std::uint32_t kDroppedBits = 16, kDropped = (1U << kDroppedBits) - 1;
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return std::bit_cast<float>((bits + kDropped / 2 + (bits >> kDroppedBits & 1U)) & ~kDropped);
}

}  // namespace

void SetSignature::add(std::span<const float> values, std::size_t width) {
  const auto hash_of = [](std::span<const float> row) { return io::hash_bytes(std::as_bytes(row)); };
  std::vector<float> rounded(width);
  cv::Mat floats(rounded), halves;
  for (std::size_t first = 0; first < values.size(); first += width) {
    const auto row = values.subspan(first, width);
    hashes[0] += hash_of(row);
    std::ranges::copy(row, rounded.begin());
    floats.convertTo(halves, CV_16F);
    halves.convertTo(floats, CV_32F);
    hashes[1] += hash_of(rounded);
    std::ranges::transform(row, rounded.begin(), [](float value) { return as_bfloat16(value); });
    hashes[2] += hash_of(rounded);
  }
}

}  // namespace imk

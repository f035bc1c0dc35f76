// What tells near-copies from other images: the coarse pattern of an image's middle, whatever its size and exposure.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace cv {
class Mat;
}

namespace imk {

// A signature is a square of cosine terms, scaled to this length and rounded.
constexpr std::size_t kSignatureSide = 12, kSignatureSize = kSignatureSide * kSignatureSide;
constexpr float kSignatureLength = 512;
using Signature = std::span<const std::int8_t>;

// Of gray or RGB pixels from 0 to 255. It is all zeros for an image that is too small or too flat to have a pattern.
std::vector<std::int8_t> signature_of(const cv::Mat& pixels);

}  // namespace imk

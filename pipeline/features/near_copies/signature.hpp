// A signature is the coarse pattern of an image's middle, whatever its size and exposure. Near-copies have close ones.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace cv {
class Mat;
}

namespace imk {

// A signature is a square of cosine transform coefficients, scaled to the norm kSignatureLength and rounded.
constexpr std::size_t kSignatureSide = 12, kSignatureSize = kSignatureSide * kSignatureSide;
constexpr float kSignatureLength = 512;
using Signature = std::span<const std::int8_t>;

// `pixels` are gray or RGB, from 0 to 255. The signature is all zeros if the image is too small or too flat.
std::vector<std::int8_t> signature_of(const cv::Mat& pixels);

}  // namespace imk

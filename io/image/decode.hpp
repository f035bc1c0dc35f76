#pragma once

#include <cstddef>
#include <opencv2/core/mat.hpp>
#include <span>

#include "io/bytes.hpp"

namespace imk::io {

struct DecodeLimits {
  int max_side = 640;         // larger images are shrunk to this
  double max_pixels = 120e6;  // larger images are refused before they are decoded
};

// An upright RGB image: 8 bits a channel, or floats from 0 to 255 for deeper files. It is valid until
// this thread's next call. Throws BadImage.
cv::Mat decode_image(std::span<const std::byte> bytes, const DecodeLimits& limits);
// The same from RGB pixels of any depth, as if a file had held them.
cv::Mat prepare_image(const cv::Mat& rgb, const DecodeLimits& limits);

}  // namespace imk::io

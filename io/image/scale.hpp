#pragma once

#include <opencv2/core/mat.hpp>
#include <span>

#include "io/image/decode.hpp"

// Finds the values of black and white in deep images, and scales such images to the range 0 to 255.
namespace imk::io {

// The darkest and brightest values of the bands, ignoring hot and dead pixels, NaN and no-data markers. NaN if no other
// values remain.
ValueRange robust_extremes(std::span<const cv::Mat> bands);

// One range for a whole corpus, from a sample of its images. Nothing if the sample has no deep image.
std::optional<ValueRange> corpus_range(std::span<const ImageSurvey> sample);
// The range of an image without a corpus range: from 0 to the smallest of 1 (for floats), 255, 4,095 and 65,535 that
// holds the image.
ValueRange usual_range(const ValueRange& extremes, bool floats);

// Whether `range` would clip much of an image with these extremes, or leave the image almost black.
bool is_far_from(const ValueRange& extremes, const ValueRange& range);

// Whether the image has 16 bits, and equals 257 times an 8-bit image.
bool is_widened_bytes(const cv::Mat& image);
// Scales to floats from 0 to 255, with NaN as black. Widened bytes on the full 16-bit range become bytes again.
cv::Mat on_byte_scale(const cv::Mat& deep, const ValueRange& range);
// See ImageReading::as_first_release.
cv::Mat on_first_release_scale(const cv::Mat& deep);

inline constexpr ValueRange kFull16Bits{0, UINT16_MAX};

}  // namespace imk::io

#pragma once

#include <opencv2/core/mat.hpp>
#include <span>

#include "io/image/decode.hpp"

// Black and white in deep images.
namespace imk::io {

// The darkest and brightest values of these bands, but for hot and dead pixels, NaN and no-data values. NaN if there
// is nothing else.
ValueRange robust_extremes(std::span<const cv::Mat> bands);

// One range for a corpus, from a sample of it. None if no image of that is deep.
std::optional<ValueRange> corpus_range(std::span<const ImageSurvey> sample);
// For an image that has no such range: up to 1 for floats, 255, 4,095 or 65,535, whichever is the least that holds it.
ValueRange usual_range(const ValueRange& extremes, bool floats);

// Whether these extremes would be cut off by much, or leave an image all but black.
bool is_far_from(const ValueRange& extremes, const ValueRange& range);

// Whether it has 16 bits, and is 257 times an image of bytes.
bool is_widened_bytes(const cv::Mat& image);
// Floats from 0 to 255, in which NaN is black. Widened bytes on the full range become bytes again.
cv::Mat on_byte_scale(const cv::Mat& deep, const ValueRange& range);
// See ImageReading::as_first_release.
cv::Mat on_first_release_scale(const cv::Mat& deep);

inline constexpr ValueRange kFull16Bits{0, UINT16_MAX};

}  // namespace imk::io

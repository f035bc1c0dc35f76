#pragma once

#include <opencv2/core/mat.hpp>

#include "pipeline/model/evidence.hpp"

namespace imk {

// An image file as the describer's features see it, in RGB bytes, with its longer side at most `side`. Throws BadImage.
cv::Mat thumbnail_of(std::span<const std::byte> file, const Describer& describer, int side);

// For each of `evidence`, the picture in gray, with its longer side `side`: orange where points speak for the class,
// and blue where they speak against it. All have one scale of color.
std::vector<cv::Mat> draw_evidence(const cv::Mat& picture, int side, std::span<const Evidence> evidence);

// Such a drawing, with the sums of the evidence written below it.
cv::Mat with_caption(const cv::Mat& drawing, const Evidence& evidence);

}  // namespace imk

#pragma once

#include <opencv2/core/mat.hpp>

#include "pipeline/model/evidence.hpp"

namespace imk {

struct Thumbnail {
  cv::Mat pixels;     // RGB bytes
  cv::Size own_size;  // of the image, upright
};

// An image file as the describer's features see it, with its longer side at most `side`. Throws BadImage.
Thumbnail thumbnail_of(std::span<const std::byte> file, const Describer& describer, int side);

// For each of `evidence`, the picture in gray, with its longer side `side`: orange where points speak for the class,
// and blue where they speak against it. All have one scale of color.
std::vector<cv::Mat> draw_evidence(const cv::Mat& picture, int side, std::span<const Evidence> evidence);

// Such a drawing, with the class and the sums of its evidence written below it.
cv::Mat with_caption(const cv::Mat& drawing, const Evidence& evidence, const std::vector<std::string>& classes,
                     std::size_t label);

// A CSV with a row for each descriptor that has a share, and its place in an image of this size.
std::string evidence_table(const Evidence& evidence, const std::string& source, cv::Size size);

}  // namespace imk

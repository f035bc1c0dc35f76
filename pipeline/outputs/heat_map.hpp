#pragma once

#include <opencv2/core/mat.hpp>

#include "pipeline/model/evidence.hpp"

// All pictures are RGB bytes.
namespace imk {

// A share of a decision value. Its place and its spread are fractions of a picture's width and height.
struct Spot {
  float across = 0, down = 0, spread = 0, share = 0;
};

struct Marked {
  cv::Mat picture;
  std::vector<Spot> spots;
};

// With its longer side `side`.
cv::Mat zoomed(const cv::Mat& picture, int side);

// Each picture in gray, with its longer side `side`: orange where spots speak for the class, and blue where they speak
// against it. All have one scale of color.
std::vector<cv::Mat> heat_maps(std::span<const Marked> pictures, int side);

// In rows, each above its name. One picture stays as it is.
cv::Mat side_by_side(std::span<const cv::Mat> pictures, std::span<const std::string> names);

// A heat map, with the class and the sums of its evidence written below it.
cv::Mat with_caption(const cv::Mat& drawing, const Evidence& evidence, const std::vector<std::string>& classes,
                     std::size_t label);

}  // namespace imk

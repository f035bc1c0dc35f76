#pragma once

#include <opencv2/core/mat.hpp>

#include "pipeline/model/evidence.hpp"

// Draws evidence over pictures. All pictures are 8-bit RGB.
namespace imk {

// A contribution to a decision value, drawn as a Gaussian. Its position and its σ, `spread`, are fractions of the
// picture's width and height.
struct Spot {
  float across = 0, down = 0, spread = 0, share = 0;
};

struct Marked {
  cv::Mat picture;
  std::vector<Spot> spots;
};

// Resizes the picture so that its longer side has `side` pixels.
cv::Mat zoomed(const cv::Mat& picture, int side);

// Each picture in gray, zoomed to `side`: orange where spots speak for the class, and blue where they speak against it.
// All pictures share one color scale.
std::vector<cv::Mat> heat_maps(std::span<const Marked> pictures, int side);

// Lays the pictures out in a grid, each above its name. A single picture is returned unchanged.
cv::Mat side_by_side(std::span<const cv::Mat> pictures, std::span<const std::string> names);

// A heat map, with the class and the sums of its evidence written below it.
cv::Mat with_caption(const cv::Mat& drawing, const Evidence& evidence, const std::vector<std::string>& classes,
                     std::size_t label);

}  // namespace imk

#pragma once

#include <opencv2/core/types.hpp>
#include <vector>

namespace imk {

// Evenly spaced points, as close as `max_points` allows. Where they would lie too far apart, the image is to be shrunk.
struct DenseGrid {
  DenseGrid(cv::Size image, std::size_t max_points);

  cv::Size size;  // of the image that the points lie in
  std::vector<cv::Point> points;
};

}  // namespace imk

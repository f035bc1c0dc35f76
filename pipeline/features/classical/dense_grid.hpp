#pragma once

#include <opencv2/core/types.hpp>
#include <vector>

namespace imk {

// At most `max_points` points, 2 to 4 pixels apart. If those are too many, the caller must shrink the image to `size`.
struct DenseGrid {
  DenseGrid(cv::Size image, std::size_t max_points);

  cv::Size size;
  std::vector<cv::Point> points;
};

}  // namespace imk

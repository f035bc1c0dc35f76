#include "pipeline/features/classical/dense_grid.hpp"

#include <algorithm>

#include "pipeline/arrays/matrix.hpp"

namespace imk {

DenseGrid::DenseGrid(cv::Size image, std::size_t max_points) : size(image) {
  constexpr int kFinestStride = 2, kCoarsestStride = 4;
  int stride = kFinestStride;
  const auto fits = [&] { return divide_up(size.width, stride) * divide_up(size.height, stride) <= max_points; };
  while (stride < kCoarsestStride && !fits()) ++stride;
  for (double shrink = 1; !fits();) {
    shrink *= 0.98;
    size = {std::max(1, cvRound(image.width * shrink)), std::max(1, cvRound(image.height * shrink))};
  }
  for (int y = (size.height - 1) % stride / 2; y < size.height; y += stride) {
    for (int x = (size.width - 1) % stride / 2; x < size.width; x += stride) points.emplace_back(x, y);
  }
}

}  // namespace imk

// At each scale the gradients are pooled once into a grid of cells, and every 4 x 4 window of cells is a descriptor.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <opencv2/imgproc.hpp>

#include "pipeline/features/classical/descriptors.hpp"

namespace imk {
namespace {

constexpr int kOrientations = 8, kWindow = 4;
constexpr int kCellPixels = 6;  // the image is resized so that a cell is this wide
constexpr double kBlur = 0.7, kFinestCell = 2;
constexpr int kSiftScales = 4;
// Added to a window's gradient mass, a tenth of a gray level for each pixel, so that a flat window stays near zero.
constexpr float kFaintGradients = 0.1F * kWindow * kWindow * kCellPixels * kCellPixels;

// Orientation histograms of cells, with a margin of one cell. A pixel is shared linearly between two orientations and
// four cells.
cv::Mat pool_gradients(const cv::Mat& gray, cv::Size cells) {
  thread_local cv::Mat scaled, dx, dy, magnitudes, angles;
  const cv::Size size = cells * kCellPixels;
  cv::resize(gray, scaled, size, 0, 0, size.width < gray.cols ? cv::INTER_AREA : cv::INTER_LINEAR);
  cv::GaussianBlur(scaled, scaled, {}, kBlur);
  cv::Sobel(scaled, dx, CV_32F, 1, 0, 1);
  cv::Sobel(scaled, dy, CV_32F, 0, 1, 1);
  cv::cartToPolar(dx, dy, magnitudes, angles);
  cv::Mat pooled = cv::Mat::zeros(cells.height + 2, (cells.width + 2) * kOrientations, CV_32F);
  cv::Mat line(1, pooled.cols, CV_32F);
  const auto in_cells = [](int pixel) { return (static_cast<float>(pixel) + 0.5F) / kCellPixels + 0.5F; };
  for (int y = 0; y < size.height; ++y) {
    auto* bins = line.ptr<float>();
    std::fill_n(bins, line.cols, 0.0F);
    for (int x = 0; x < size.width; ++x) {
      const float direction = angles.at<float>(y, x) * (kOrientations / (2 * std::numbers::pi_v<float>));
      const int bin = static_cast<int>(direction), cell = static_cast<int>(in_cells(x));
      const float second = magnitudes.at<float>(y, x) * (direction - static_cast<float>(bin));
      const float first = magnitudes.at<float>(y, x) - second, right = in_cells(x) - static_cast<float>(cell);
      for (const auto& [orientation, mass] : {std::pair(bin, first), std::pair(bin + 1, second)}) {
        bins[cell * kOrientations + orientation % kOrientations] += mass * (1 - right);
        bins[(cell + 1) * kOrientations + orientation % kOrientations] += mass * right;
      }
    }
    const int cell = static_cast<int>(in_cells(y));
    const float lower = in_cells(y) - static_cast<float>(cell);
    auto *above = pooled.ptr<float>(cell), *below = pooled.ptr<float>(cell + 1);
    for (int i = 0; i < line.cols; ++i) {
      above[i] += bins[i] * (1 - lower);
      below[i] += bins[i] * lower;
    }
  }
  return pooled;
}

void add_windows(const cv::Mat& gray, cv::Size cells, DescriptorSet& out) {
  cv::Mat roots = pool_gradients(gray, cells);
  cv::sqrt(cv::max(roots, 0), roots);
  constexpr std::ptrdiff_t kRow = std::ptrdiff_t{kWindow} * kOrientations;
  for (int y = 0; y + kWindow <= cells.height; ++y) {
    for (int x = 0; x + kWindow <= cells.width; ++x) {
      const auto window =
          out.add(kSiftDimension, (x + kWindow / 2.0) / cells.width, (y + kWindow / 2.0) / cells.height);
      for (int row = 0; row < kWindow; ++row) {
        std::copy_n(roots.ptr<float>(y + 1 + row, (x + 1) * kOrientations), kRow, window.data() + row * kRow);
      }
      const float scale = 1 / std::sqrt(squared_norm(window) + kFaintGradients);
      for (float& value : window) value *= scale;
    }
  }
}

// Cells across and down at each scale, when the finest cell is `cell` pixels wide.
std::vector<cv::Size> cell_grids(cv::Size image, double cell) {
  std::vector<cv::Size> grids;
  for (int scale = 0; scale < kSiftScales; ++scale, cell *= std::numbers::sqrt2) {
    const cv::Size grid(std::max(kWindow, cvRound(image.width / cell)),
                        std::max(kWindow, cvRound(image.height / cell)));
    if (grids.empty() || grids.back() != grid) grids.push_back(grid);
  }
  return grids;
}

std::size_t window_count(const std::vector<cv::Size>& grids) {
  std::size_t count = 0;
  for (const cv::Size grid : grids) count += (grid - cv::Size(kWindow - 1, kWindow - 1)).area();
  return count;
}

}  // namespace

void describe_dense_sift(const cv::Mat& image, std::size_t max_points, DescriptorSet& out) {
  thread_local cv::Mat gray, values;
  cv::cvtColor(image, gray, cv::COLOR_RGB2GRAY);
  gray.convertTo(values, CV_32F);
  double cell = kFinestCell;
  while (window_count(cell_grids(image.size(), cell)) > max_points) cell *= 1.02;
  for (const cv::Size grid : cell_grids(image.size(), cell)) add_windows(values, grid, out);
}

}  // namespace imk

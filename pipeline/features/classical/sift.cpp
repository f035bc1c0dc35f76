#include <algorithm>
#include <cmath>
#include <numeric>
#include <opencv2/features2d.hpp>
#include <opencv2/imgproc.hpp>

#include "pipeline/features/classical/descriptors.hpp"

namespace imk {

void describe_sift(const cv::Mat& image, std::size_t max_points, DescriptorSet& out) {
  cv::Mat gray, histograms;
  cv::cvtColor(image, gray, cv::COLOR_RGB2GRAY);
  gray.convertTo(gray, CV_8U);
  std::vector<cv::KeyPoint> points;
  constexpr int kSmallestSide = 8;  // OpenCV's pyramid needs this much
  if (std::min(gray.rows, gray.cols) >= kSmallestSide) {
    cv::SIFT::create(static_cast<int>(max_points))->detectAndCompute(gray, cv::noArray(), points, histograms);
  }
  if (points.empty()) {
    describe_dense_sift(image, 1, out);
    out.no_points = true;
  }
  for (std::size_t i = 0; i < std::min(points.size(), max_points); ++i) {
    const float* histogram = histograms.ptr<float>(static_cast<int>(i));
    const float total = std::accumulate(histogram, histogram + kSiftDimension, 1e-6F);
    const auto root = out.add(kSiftDimension, (points[i].pt.x + 0.5) / gray.cols, (points[i].pt.y + 0.5) / gray.rows);
    for (std::size_t k = 0; k < kSiftDimension; ++k) root[k] = std::sqrt(histogram[k] / total);
  }
}

}  // namespace imk

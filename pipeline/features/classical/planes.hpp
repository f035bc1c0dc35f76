#pragma once

#include <array>
#include <cstddef>

#include "pipeline/arrays/simd.hpp"

namespace cv {
class Mat;
}

namespace imk {

// An image as three float planes from 0 to 1, mirrored beyond its edges so that filters need no special cases.
class Planes {
 public:
  static constexpr int kBorder = 8;

  void assign(const cv::Mat& rgb);
  [[nodiscard]] int width() const { return width_; }
  [[nodiscard]] int height() const { return height_; }
  [[nodiscard]] std::ptrdiff_t stride() const { return stride_; }
  // Points at pixel (0, y). The row extends kBorder to the left, and at least kBorder + kMaxLanes past its width.
  [[nodiscard]] const float* row(int channel, int y) const { return origin_ + offset(channel, y); }

 private:
  [[nodiscard]] std::ptrdiff_t offset(int channel, int y) const { return y * stride_ + channel * (stride_ / 3); }

  Scratch scratch_;
  float* origin_ = nullptr;
  int width_ = 0, height_ = 0;
  std::ptrdiff_t stride_ = 0;
};

// The coefficients, from the middle outward, of a Gaussian and of its first two scale-normalized derivatives.
template <std::size_t kRadius>
struct GaussianFilters {
  explicit GaussianFilters(double scale);
  std::array<float, kRadius + 1> smooth{}, first{}, second{};
};

}  // namespace imk

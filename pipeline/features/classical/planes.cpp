#include "pipeline/features/classical/planes.hpp"

#include <algorithm>
#include <cmath>
#include <opencv2/core.hpp>

#include "pipeline/arrays/matrix.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/features/classical/planes.cpp"
#include <hwy/foreach_target.h>

#include "pipeline/arrays/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace imk::HWY_NAMESPACE {
namespace {

HWY_INLINE Vector as_floats(Vector values) { return values; }
HWY_INLINE Vector as_floats(hn::Vec<hn::Rebind<std::uint8_t, Floats>> bytes) {
  return hn::ConvertTo(Floats(), hn::PromoteTo(Ints(), bytes));
}

template <class Sample>
void split_samples(const Sample* rgb, std::size_t width, float* planes, std::size_t stride) {
  constexpr auto kScale = static_cast<float>(1.0 / 255);
  const hn::Rebind<Sample, Floats> samples;
  std::size_t x = 0;
  for (; x + kLanes <= width; x += kLanes) {
    hn::Vec<decltype(samples)> channels[3];
    hn::LoadInterleaved3(samples, rgb + 3 * x, channels[0], channels[1], channels[2]);
    for (std::size_t c = 0; c < 3; ++c) store(hn::Mul(splat(kScale), as_floats(channels[c])), planes + c * stride + x);
  }
  for (; x < width; ++x) {
    for (std::size_t c = 0; c < 3; ++c) planes[c * stride + x] = kScale * static_cast<float>(rgb[3 * x + c]);
  }
}

}  // namespace

void split_row(const cv::Mat& rgb, int y, float* planes, std::size_t stride) {
  if (rgb.depth() == CV_8U) return split_samples(rgb.ptr<std::uint8_t>(y), rgb.cols, planes, stride);
  split_samples(rgb.ptr<float>(y), rgb.cols, planes, stride);
}

}  // namespace imk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace imk {

HWY_EXPORT(split_row);

void Planes::assign(const cv::Mat& rgb) {
  width_ = rgb.cols;
  height_ = rgb.rows;
  // The three channels of a row lie side by side. Each starts its left border on a cache line.
  const std::size_t length =
      round_up(static_cast<std::size_t>(width_) + kMaxLanes + 2 * std::size_t{kBorder}, kMaxLanes);
  stride_ = static_cast<std::ptrdiff_t>(3 * length);
  origin_ = scratch_.floats(static_cast<std::size_t>(stride_ * (height_ + 2 * kBorder))) + kBorder * stride_ + kBorder;

  std::array<int, kBorder> left{}, right{};
  for (int i = 0; i < kBorder; ++i) {
    left.at(i) = cv::borderInterpolate(-1 - i, width_, cv::BORDER_REFLECT_101);
    right.at(i) = cv::borderInterpolate(width_ + i, width_, cv::BORDER_REFLECT_101);
  }
  for (int y = 0; y < height_; ++y) {
    HWY_DYNAMIC_DISPATCH(split_row)(rgb, y, origin_ + offset(0, y), length);
    for (int channel = 0; channel < 3; ++channel) {
      float* pixels = origin_ + offset(channel, y);
      for (int i = 0; i < kBorder; ++i) {
        pixels[-1 - i] = pixels[left.at(i)];
        pixels[width_ + i] = pixels[right.at(i)];
      }
    }
  }
  for (int i = 0; i < kBorder; ++i) {
    for (const int y : {-1 - i, height_ + i}) {
      const float* mirrored = row(0, cv::borderInterpolate(y, height_, cv::BORDER_REFLECT_101));
      std::copy_n(mirrored - kBorder, stride_, origin_ + offset(0, y) - kBorder);
    }
  }
}

template <std::size_t kRadius>
GaussianFilters<kRadius>::GaussianFilters(double scale) {
  double total = 0, curvature = 0;
  for (int i = -static_cast<int>(kRadius); i <= static_cast<int>(kRadius); ++i) {
    const double x = i / scale;
    total += std::exp(-x * x / 2);
    curvature += (x * x - 1) * std::exp(-x * x / 2) / (2 * kRadius + 1);
  }
  for (std::size_t i = 0; i <= kRadius; ++i) {
    const double x = static_cast<double>(i) / scale, bell = std::exp(-x * x / 2);
    smooth.at(i) = static_cast<float>(bell / total);
    first.at(i) = static_cast<float>(x * bell / total);
    second.at(i) = static_cast<float>(((x * x - 1) * bell - curvature) / total);  // a flat image gives 0
  }
}

template struct GaussianFilters<4>;
template struct GaussianFilters<6>;

}  // namespace imk
#endif

// The detector runs in bands of a few rows. Ring buffers carry each step's rows to the next step, within the cache.
#include "pipeline/features/classical/color_harris.hpp"

#include <bit>
#include <tuple>

#include "pipeline/arrays/matrix.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/features/classical/color_harris.cpp"
#include <hwy/foreach_target.h>

#include "pipeline/arrays/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace imk::HWY_NAMESPACE {
namespace {

constexpr double kDerivativeScale = 1.5, kIntegrationScale = 2.1;
constexpr int kDerivativeRadius = 4, kIntegrationRadius = 6, kPeakRadius = 2, kMargin = 4;
// The rows of a band are filtered downward together, since their windows overlap.
constexpr int kBand = 4;
constexpr int kTensorRows = 2 * kIntegrationRadius + kBand, kResponseRows = 2 * kPeakRadius + 1;
constexpr int kWorkRows = 6;  // for each row of a band
constexpr float kTraceWeight = 0.04F, kWeakest = 1e-12F;
constexpr int kStep = static_cast<int>(kLanes);
// A wider image is cut into strips. The work rows then have a constant length, so their offsets need no registers.
constexpr int kWidestStrip = 384;
constexpr std::ptrdiff_t kLength = kWidestStrip + 2 * Planes::kBorder;
static_assert(kLength % kMaxLanes == 0);

// Applies kCount symmetric filters together, since each sum alone is one long dependency chain. Filter k reads at(k,
// -radius) to at(k, radius). `half` holds the coefficients from the middle outward.
template <int kCount, std::size_t kSize, class At>
HWY_INLINE std::array<Vector, kCount> even_filters(const std::array<float, kSize>& half, const At& at) {
  std::array<Vector, kCount> sums;
  HWY_UNROLL(8)
  for (int k = 0; k < kCount; ++k) sums[k] = hn::Mul(splat(half[0]), at(k, 0));
  HWY_UNROLL(8)
  for (int i = 1; i < static_cast<int>(kSize); ++i) {
    HWY_UNROLL(8)
    for (int k = 0; k < kCount; ++k) {
      sums[k] = hn::MulAdd(splat(half[i]), hn::Add(at(k, i), at(k, -i)), sums[k]);
    }
  }
  return sums;
}

template <int kCount, std::size_t kSize, class At>
HWY_INLINE std::array<Vector, kCount> odd_filters(const std::array<float, kSize>& half, const At& at) {
  std::array<Vector, kCount> sums;
  sums.fill(splat(0));
  HWY_UNROLL(8)
  for (int i = 1; i < static_cast<int>(kSize); ++i) {
    HWY_UNROLL(8)
    for (int k = 0; k < kCount; ++k) {
      sums[k] = hn::MulAdd(splat(half[i]), hn::Sub(at(k, i), at(k, -i)), sums[k]);
    }
  }
  return sums;
}

// Filter k runs down the column of `middle`, and is centered k rows below it.
auto taps_down(const float* middle, std::ptrdiff_t stride) {
  return [=](int k, int i) HWY_ATTR { return load(middle + (k + i) * stride); };
}

// Filter k runs along the work row k, from `first`. Unaligned loads are the bottleneck, so shuffles make the odd taps.
template <int kRadius>
auto taps_across(const float* first) {
  return [=](int k, int i) HWY_ATTR {
    constexpr int kBlock = 4;  // the floats within which a shuffle is quick
    const int place = (kRadius + i) % kBlock;
    const float* block = first + k * kLength + kRadius + i - place;
#if HWY_TARGET != HWY_SCALAR
    if (place == 1) return hn::CombineShiftRightLanes<1>(Floats(), load(block + kBlock), load(block));
    if (place == 3) return hn::CombineShiftRightLanes<3>(Floats(), load(block + kBlock), load(block));
#endif
    return load(block + place);
  };
}

// Finds the peaks of one strip, except in its margins. Each step stores its row shifted left by the step's radius, so
// that element 0 of the tensor is the strip's column -4, and element 0 of the response is the strip's column 2.
class Detector {
 public:
  Detector(const Planes& image, int left, int width) : image_(image), left_(left), width_(width) {
    thread_local Scratch scratch;
    work_ = scratch.floats(static_cast<std::size_t>(kLength * (kBand * kWorkRows + 3 * kTensorRows + kResponseRows)));
  }

  void find_peaks(std::vector<Corner>& peaks) {
    constexpr int kLag = kIntegrationRadius + kPeakRadius;
    const int end = image_.height() - kMargin + kLag;
    for (int top = kMargin - kLag; top < end; top += kBand) {
      const int rows = std::min(kBand, end - top), repeated = kBand - rows;  // the last band overlaps the one before
      differentiate_downward(top - repeated);
      for (int i = 0; i < rows; ++i) tensor_row(top + i, work_of(repeated + i));
      if (top + kBand <= kMargin - kPeakRadius + kIntegrationRadius) continue;
      integrate_downward(top - kIntegrationRadius);
      for (int i = 0; i < rows; ++i) {
        const int y = top + i;
        if (y - kIntegrationRadius >= kMargin - kPeakRadius) response_row(y - kIntegrationRadius, work_of(i));
        if (y - kLag >= kMargin) peak_row(y - kLag, work_of(i), peaks);
      }
    }
  }

 private:
  [[nodiscard]] float* work_of(int row_of_band) const { return work_ + row_of_band * kLength * kWorkRows; }
  [[nodiscard]] float* ring(int row) const { return work_of(kBand) + row * kLength; }
  [[nodiscard]] float* tensor(int y) const { return ring(3 * ((y + kTensorRows) % kTensorRows)); }
  [[nodiscard]] float* response(int y) const { return ring(3 * kTensorRows + y % kResponseRows); }

  // For each row of a band, writes the three smoothed channels and then their vertical derivatives to its work rows.
  void differentiate_downward(int top) const {
    const auto filters = derivative_;  // a copy, which the stores below cannot alias
    const std::ptrdiff_t stride = image_.stride();
    const int width = width_;
    for (int channel = 0; channel < 3; ++channel) {
      const float* pixels = image_.row(channel, top) + left_ - Planes::kBorder;
      float* work = work_ + channel * kLength;
      for (int x = 0; x < width + 2 * Planes::kBorder; x += kStep) {
        const auto smooth = even_filters<kBand>(filters.smooth, taps_down(pixels + x, stride));
        const auto slope = odd_filters<kBand>(filters.first, taps_down(pixels + x, stride));
        for (std::ptrdiff_t i = 0; i < kBand; ++i) {
          store(smooth[i], work + i * kWorkRows * kLength + x);
          store(slope[i], work + (i * kWorkRows + 3) * kLength + x);
        }
      }
    }
  }

  void tensor_row(int y, const float* work) const {
    const auto filters = derivative_;
    const int width = width_;
    float* out = tensor(y);
    for (int x = 0; x < width + 2 * kDerivativeRadius; x += kStep) {
      const auto dx = odd_filters<3>(filters.first, taps_across<kDerivativeRadius>(work + x));
      const auto dy = even_filters<3>(filters.smooth, taps_across<kDerivativeRadius>(work + 3 * kLength + x));
      Vector xx = splat(0), xy = splat(0), yy = splat(0);
      for (int channel = 0; channel < 3; ++channel) {
        xx = hn::MulAdd(dx[channel], dx[channel], xx);
        xy = hn::MulAdd(dx[channel], dy[channel], xy);
        yy = hn::MulAdd(dy[channel], dy[channel], yy);
      }
      store(xx, out + x);
      store(xy, out + kLength + x);
      store(yy, out + 2 * kLength + x);
    }
  }

  // For each row of a band, writes the vertically smoothed xx, xy and yy of the tensor to its work rows.
  void integrate_downward(int top) const {
    const auto window = integration_.smooth;
    const int width = width_;
    float* work = work_;
    std::array<const float*, kTensorRows> rows{};
    for (int i = 0; i < kTensorRows; ++i) rows[i] = tensor(top - kIntegrationRadius + i);
    for (std::ptrdiff_t part = 0; part < 3 * kLength; part += kLength) {
      for (std::ptrdiff_t x = part; x < part + width + kDerivativeRadius + kDerivativeRadius; x += kStep) {
        const auto at = [&](int row, int i) HWY_ATTR { return load(rows[kIntegrationRadius + row + i] + x); };
        const auto sums = even_filters<kBand>(window, at);
        for (std::ptrdiff_t i = 0; i < kBand; ++i) store(sums[i], work + i * kWorkRows * kLength + x);
      }
    }
  }

  void response_row(int y, const float* work) const {
    const auto window = integration_.smooth;
    const int width = width_;
    float* out = response(y);
    for (int x = 0; x < width - 2 * kPeakRadius; x += kStep) {
      const auto [xx, xy, yy] = even_filters<3>(window, taps_across<kIntegrationRadius>(work + x));
      const Vector trace = hn::Add(xx, yy);
      const Vector determinant = hn::Sub(hn::Mul(xx, yy), hn::Mul(xy, xy));
      store(hn::NegMulAdd(hn::Mul(trace, trace), splat(kTraceWeight), determinant), out + x);
    }
  }

  void peak_row(int y, float* tallest, std::vector<Corner>& peaks) const {
    const int width = width_;
    const float *responses = response(0), *middle = response(y) + kPeakRadius;
    for (int x = 0; x < width - 2 * kPeakRadius; x += kStep) {
      Vector top = load(responses + x);
      for (int i = 1; i < kResponseRows; ++i) top = hn::Max(top, load(responses + i * kLength + x));
      store(top, tallest + x);
    }
    for (int x = 0; x < width - 2 * kMargin; x += kStep) {
      Vector top = splat(kWeakest);
      for (int i = 0; i < kResponseRows; ++i) top = hn::Max(top, load(tallest + x + i));
      for (unsigned lanes = bits_of(hn::Ge(load(middle + x), top)); lanes != 0; lanes &= lanes - 1) {
        const int at = x + std::countr_zero(lanes);
        if (at < width - 2 * kMargin) peaks.push_back({left_ + at + kMargin, y, middle[at]});
      }
    }
  }

  const Planes& image_;
  int left_, width_;
  GaussianFilters<kDerivativeRadius> derivative_{kDerivativeScale};
  GaussianFilters<kIntegrationRadius> integration_{kIntegrationScale};
  float* work_ = nullptr;
};

}  // namespace

void harris_peaks(const Planes& image, std::vector<Corner>& peaks) {
  if (image.height() <= 2 * kMargin) return;
  for (int left = 0; left + 2 * kMargin < image.width(); left += kWidestStrip - 2 * kMargin) {
    Detector(image, left, std::min(kWidestStrip, image.width() - left)).find_peaks(peaks);
  }
}

}  // namespace imk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace imk {

HWY_EXPORT(harris_peaks);

void color_harris(const Planes& image, std::size_t max_points, std::vector<Corner>& corners) {
  const FlushDenormals flush;
  corners.clear();
  HWY_DYNAMIC_DISPATCH(harris_peaks)(image, corners);
  const auto stronger = [](const Corner& a, const Corner& b) {
    return std::tie(b.response, a.y, a.x) < std::tie(a.response, b.y, b.x);
  };
  if (corners.size() > max_points) {
    std::nth_element(corners.data(), corners.data() + max_points, corners.data() + corners.size(), stronger);
    corners.resize(max_points);
  }
  std::sort(corners.begin(), corners.end(), stronger);
}

}  // namespace imk
#endif

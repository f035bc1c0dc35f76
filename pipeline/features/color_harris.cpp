// The whole detector runs in bands of a few rows. Rings of rows carry each step's output to the next, inside the cache.
#include "pipeline/features/color_harris.hpp"

#include <bit>
#include <tuple>

#include "pipeline/arrays/matrix.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/features/color_harris.cpp"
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

// A symmetric filter over the taps at(-radius) to at(radius).
template <std::size_t kSize, class At>
HWY_INLINE Vector even_filter(const std::array<float, kSize>& half, const At& at) {
  Vector sum = hn::Mul(splat(half[0]), load(at(0)));
  HWY_UNROLL(8)
  for (int i = 1; i < static_cast<int>(kSize); ++i) {
    sum = hn::MulAdd(splat(half[i]), hn::Add(load(at(i)), load(at(-i))), sum);
  }
  return sum;
}

template <std::size_t kSize, class At>
HWY_INLINE Vector odd_filter(const std::array<float, kSize>& half, const At& at) {
  Vector sum = splat(0);
  HWY_UNROLL(8)
  for (int i = 1; i < static_cast<int>(kSize); ++i) {
    sum = hn::MulAdd(splat(half[i]), hn::Sub(load(at(i)), load(at(-i))), sum);
  }
  return sum;
}

auto taps(const float* middle, std::ptrdiff_t step) {
  return [=](int i) { return middle + i * step; };
}

// Each step stores its row shifted left by its own radius, so that element 0 of the tensor is column -4, and element 0
// of the response is column 2.
class Detector {
 public:
  explicit Detector(const Planes& image)
      : image_(image), length_(static_cast<std::ptrdiff_t>(round_up(image.width() + 16 + 2 * kMaxLanes, kMaxLanes))) {
    thread_local Scratch scratch;
    work_ = scratch.floats(static_cast<std::size_t>(length_ * (kBand * kWorkRows + 3 * kTensorRows + kResponseRows)));
  }

  void find_peaks(std::vector<Corner>& peaks) {
    constexpr int kLag = kIntegrationRadius + kPeakRadius;
    const int end = image_.height() - kMargin + kLag;
    for (int top = kMargin - kLag; top < end; top += kBand) {
      const int rows = std::min(kBand, end - top);
      differentiate_downward(top, rows);
      for (int i = 0; i < rows; ++i) tensor_row(top + i, work_of(i));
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
  [[nodiscard]] float* work_of(int row_of_band) const { return work_ + row_of_band * length_ * kWorkRows; }
  [[nodiscard]] float* ring(int row) const { return work_of(kBand) + row * length_; }
  [[nodiscard]] float* tensor(int y) const { return ring(3 * ((y + kTensorRows) % kTensorRows)); }
  [[nodiscard]] float* response(int y) const { return ring(3 * kTensorRows + y % kResponseRows); }

  // Leaves each row's smoothed channels, and then their slopes, in its work rows.
  void differentiate_downward(int top, int rows) const {
    const auto filters = derivative_;  // a copy, which the stores below cannot alias
    const std::ptrdiff_t stride = image_.stride(), length = length_;
    const int width = image_.width();
    for (int channel = 0; channel < 3; ++channel) {
      const float* pixels = image_.row(channel, top) - Planes::kBorder;
      float* work = work_ + channel * length;
      for (int x = 0; x < width + 2 * Planes::kBorder; x += kStep) {
        for (std::ptrdiff_t i = 0; i < rows; ++i) {
          const Vector smooth = even_filter(filters.smooth, taps(pixels + i * stride + x, stride));
          const Vector slope = odd_filter(filters.first, taps(pixels + i * stride + x, stride));
          store(smooth, work + i * kWorkRows * length + x);
          store(slope, work + (i * kWorkRows + 3) * length + x);
        }
      }
    }
  }

  void tensor_row(int y, const float* work) const {
    const auto filters = derivative_;
    const std::ptrdiff_t length = length_;
    const int width = image_.width();
    float* out = tensor(y);
    for (int x = 0; x < width + 2 * kDerivativeRadius; x += kStep) {
      Vector xx = splat(0), xy = splat(0), yy = splat(0);
      for (int channel = 0; channel < 3; ++channel) {
        const Vector dx = odd_filter(filters.first, taps(work + channel * length + x + kDerivativeRadius, 1));
        const Vector dy = even_filter(filters.smooth, taps(work + (3 + channel) * length + x + kDerivativeRadius, 1));
        xx = hn::MulAdd(dx, dx, xx);
        xy = hn::MulAdd(dx, dy, xy);
        yy = hn::MulAdd(dy, dy, yy);
      }
      store(xx, out + x);
      store(xy, out + length + x);
      store(yy, out + 2 * length + x);
    }
  }

  // Leaves each row's three parts of the tensor in its work rows.
  void integrate_downward(int top) const {
    const auto window = integration_.smooth;
    const std::ptrdiff_t length = length_;
    const int width = image_.width();
    float* work = work_;
    std::array<const float*, kTensorRows> rows{};
    for (int i = 0; i < kTensorRows; ++i) rows[i] = tensor(top - kIntegrationRadius + i);
    for (std::ptrdiff_t part = 0; part < 3 * length; part += length) {
      for (std::ptrdiff_t x = part; x < part + width + kDerivativeRadius + kDerivativeRadius; x += kStep) {
        const auto sum = [&](int row) HWY_ATTR {
          return even_filter(window, [&](int i) { return rows[kIntegrationRadius + row + i] + x; });
        };
        const std::array<Vector, kBand> sums{sum(0), sum(1), sum(2), sum(3)};  // all loads before any store
        for (std::ptrdiff_t i = 0; i < kBand; ++i) store(sums[i], work + i * kWorkRows * length + x);
      }
    }
  }

  void response_row(int y, const float* work) const {
    const auto window = integration_.smooth;
    const std::ptrdiff_t length = length_;
    const int width = image_.width();
    float* out = response(y);
    for (int x = 0; x < width - 2 * kPeakRadius; x += kStep) {
      const float* at = work + x + kIntegrationRadius;
      const Vector xx = even_filter(window, taps(at, 1)), xy = even_filter(window, taps(at + length, 1));
      const Vector yy = even_filter(window, taps(at + 2 * length, 1)), trace = hn::Add(xx, yy);
      const Vector determinant = hn::Sub(hn::Mul(xx, yy), hn::Mul(xy, xy));
      store(hn::NegMulAdd(hn::Mul(trace, trace), splat(kTraceWeight), determinant), out + x);
    }
  }

  void peak_row(int y, float* tallest, std::vector<Corner>& peaks) const {
    const int width = image_.width();
    const float *responses = response(0), *middle = response(y) + kPeakRadius;
    for (int x = 0; x < width - 2 * kPeakRadius; x += kStep) {
      Vector top = load(responses + x);
      for (int i = 1; i < kResponseRows; ++i) top = hn::Max(top, load(responses + i * length_ + x));
      store(top, tallest + x);
    }
    for (int x = 0; x < width - 2 * kMargin; x += kStep) {
      Vector top = splat(kWeakest);
      for (int i = 0; i < kResponseRows; ++i) top = hn::Max(top, load(tallest + x + i));
      for (unsigned lanes = bits_of(hn::Ge(load(middle + x), top)); lanes != 0; lanes &= lanes - 1) {
        const int at = x + std::countr_zero(lanes);
        if (at < width - 2 * kMargin) peaks.push_back({at + kMargin, y, middle[at]});
      }
    }
  }

  const Planes& image_;
  GaussianFilters<kDerivativeRadius> derivative_{kDerivativeScale};
  GaussianFilters<kIntegrationRadius> integration_{kIntegrationScale};
  std::ptrdiff_t length_;
  float* work_ = nullptr;
};

}  // namespace

void harris_peaks(const Planes& image, std::vector<Corner>& peaks) {
  if (std::min(image.width(), image.height()) > 2 * kMargin) Detector(image).find_peaks(peaks);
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

#include <cmath>
#include <opencv2/imgproc.hpp>

#include "pipeline/features/classical/color_harris.hpp"
#include "pipeline/features/classical/descriptors.hpp"

namespace imk {
namespace {

constexpr double kJetScale = 2;
constexpr int kRadius = kJetRadius;

struct Derivatives {
  float value = 0, x = 0, y = 0, xx = 0, xy = 0, yy = 0;
};

Derivatives derivatives_at(const float* pixel, std::ptrdiff_t stride, const JetFilters& filters) {
  // First filters the window's columns vertically. All 16 lanes are computed, so that the loop vectorizes.
  std::array<float, kMaxLanes> smooth{}, first{}, second{};
  for (int i = 0; i <= kRadius; ++i) {
    const float *below = pixel + i * stride - kRadius, *above = pixel - i * stride - kRadius;
    const float once = i == 0 ? 0.5F : 1;
    const float g = once * filters.smooth[i], d = filters.first[i], dd = once * filters.second[i];
#pragma omp simd
    for (std::size_t c = 0; c < kMaxLanes; ++c) {
      smooth[c] += g * (below[c] + above[c]);
      first[c] += d * (below[c] - above[c]);
      second[c] += dd * (below[c] + above[c]);
    }
  }
  Derivatives at;
  for (int i = 0; i <= kRadius; ++i) {
    const int right = kRadius + i, left = kRadius - i;
    const float once = i == 0 ? 0.5F : 1;
    const float g = once * filters.smooth[i], d = filters.first[i], dd = once * filters.second[i];
    at.value += g * (smooth[right] + smooth[left]);
    at.x += d * (smooth[right] - smooth[left]);
    at.xx += dd * (smooth[right] + smooth[left]);
    at.y += g * (first[right] + first[left]);
    at.xy += d * (first[right] - first[left]);
    at.yy += g * (second[right] + second[left]);
  }
  return at;
}

using ColorDerivatives = std::array<Derivatives, 3>;

ColorDerivatives color_derivatives(const Planes& image, int x, int y, const JetFilters& filters) {
  ColorDerivatives rgb;
  for (int c = 0; c < 3; ++c) rgb[c] = derivatives_at(image.row(c, y) + x, image.stride(), filters);
  return rgb;
}

// The second derivatives in the frame of the gradient (x, y): along it, mixed, and across it.
std::array<float, 3> gauge_derivatives(const Derivatives& of, float x, float y) {
  const float unit = 1 / (x * x + y * y + 1e-8F);
  return {unit * (x * x * of.xx + 2 * x * y * of.xy + y * y * of.yy),
          unit * (x * y * (of.yy - of.xx) + (x * x - y * y) * of.xy),
          unit * (y * y * of.xx - 2 * x * y * of.xy + x * x * of.yy)};
}

void write_rgb_jet(const ColorDerivatives& rgb, std::span<float> jet) {
  for (std::size_t c = 0; c < 3; ++c) {
    const Derivatives& channel = rgb[c];
    jet[c] = channel.value;
    jet[3 + c] = std::sqrt(channel.x * channel.x + channel.y * channel.y);
    if (c > 0) {
      const float product = rgb[0].x * channel.x + rgb[0].y * channel.y;
      jet[5 + c] = std::copysign(std::sqrt(std::abs(product)), product);
    }
    if (jet.size() == kFirstOrderJet) continue;
    const auto second = gauge_derivatives(channel, channel.x, channel.y);
    for (std::size_t i = 0; i < 3; ++i) jet[8 + 3 * i + c] = second[i];
  }
}

Derivatives mix(const ColorDerivatives& rgb, const std::array<float, 3>& weights) {
  Derivatives sum;
  for (const auto part :
       {&Derivatives::value, &Derivatives::x, &Derivatives::y, &Derivatives::xx, &Derivatives::xy, &Derivatives::yy}) {
    for (std::size_t c = 0; c < 3; ++c) sum.*part += weights[c] * (rgb[c].*part);
  }
  return sum;
}

void write_opponent_jet(const ColorDerivatives& rgb, std::span<float> jet) {
  const float brightness = (rgb[0].value + rgb[1].value + rgb[2].value) / 3, gain = 1 / (brightness + kDark);
  const Derivatives light = mix(rgb, {gain, gain, gain});
  const float slope = std::sqrt(light.x * light.x + light.y * light.y + 1e-8F);
  float* out = jet.data();
  *out++ = brightness;
  *out++ = slope;
  for (const float second : gauge_derivatives(light, light.x, light.y)) *out++ = second;
  for (const Derivatives& color : {mix(rgb, {gain, -gain, 0}), mix(rgb, {gain, gain, -2 * gain})}) {
    *out++ = color.value;
    *out++ = (color.x * light.x + color.y * light.y) / slope;
    *out++ = (color.y * light.x - color.x * light.y) / slope;
    for (const float second : gauge_derivatives(color, light.x, light.y)) *out++ = second;
  }
}

struct JetKind {
  std::size_t dimension;
  void (*write)(const ColorDerivatives&, std::span<float>);
};

// With `center_if_empty`, adds a jet at the image's center if `out` would otherwise stay empty.
void add_jets(const cv::Mat& image, std::size_t max_points, const JetKind& kind, bool center_if_empty,
              DescriptorSet& out) {
  static const JetFilters filters(kJetScale);
  thread_local Planes planes;
  thread_local std::vector<Corner> points;
  planes.assign(image);
  color_harris(planes, max_points, points);
  out.no_points = center_if_empty && points.empty() && out.values.empty();
  if (out.no_points) points.push_back({planes.width() / 2, planes.height() / 2});
  for (const Corner& point : points) {
    kind.write(color_derivatives(planes, point.x, point.y, filters),
               out.add(kind.dimension, (point.x + 0.5) / planes.width(), (point.y + 0.5) / planes.height()));
  }
}

}  // namespace

std::array<float, kSecondOrderJet> opponent_jet(const Planes& image, int x, int y, const JetFilters& filters) {
  std::array<float, kSecondOrderJet> jet{};
  write_opponent_jet(color_derivatives(image, x, y, filters), jet);
  return jet;
}

void describe_jets(const cv::Mat& image, std::size_t max_points, DescriptorSet& out) {
  add_jets(image, max_points, {kFirstOrderJet, write_rgb_jet}, true, out);
}

void describe_jets2(const cv::Mat& image, std::size_t max_points, DescriptorSet& out) {
  add_jets(image, max_points, {kSecondOrderJet, write_rgb_jet}, true, out);
}

void describe_opponent_jets(const cv::Mat& image, std::size_t max_points, DescriptorSet& out) {
  // Each level has half the pixels of the one before. The coarsest goes first, and leaves unused points to the others.
  constexpr std::size_t kLevels = 3;
  thread_local Scratch scratch;
  float* pixels = scratch.floats(3 * image.total());
  for (std::size_t level = kLevels; level-- > 0;) {
    const double zoom = std::sqrt(std::pow(0.5, level));
    const cv::Size size(std::max(1, cvRound(image.cols * zoom)), std::max(1, cvRound(image.rows * zoom)));
    cv::Mat scaled(size, image.type(), pixels);
    cv::resize(image, scaled, size, 0, 0, cv::INTER_LINEAR);
    const std::size_t left = max_points - out.positions.size() / 2;
    add_jets(scaled, left / (level + 1), {kSecondOrderJet, write_opponent_jet}, level == 0, out);
  }
}

}  // namespace imk

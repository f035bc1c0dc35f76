#include "pipeline/kernels/rounding.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "pipeline/arrays/check.hpp"

#ifndef IMK_ROUNDING_ONCE
#define IMK_ROUNDING_ONCE
namespace imk {
namespace {

constexpr float kMiddle = 128, kMostSteps = 127;

// The step that each byte s stands for, ascending. 127 of the largest step span 1,900 deviations.
const std::array<float, 256>& steps() {
  static const auto table = [] {
    constexpr double kBytesPerDoubling = 16, kLeastExponent = -12;
    std::array<float, 256> all{};
    for (std::size_t s = 0; s < all.size(); ++s) {
      all.at(s) = static_cast<float>(std::exp2(static_cast<double>(s) / kBytesPerDoubling + kLeastExponent));
    }
    return all;
  }();
  return table;
}

}  // namespace
}  // namespace imk
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/kernels/rounding.cpp"
#include <hwy/foreach_target.h>

#include "pipeline/arrays/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace imk::HWY_NAMESPACE {
namespace {

// Restores vectors of `width` values with at most kMostLanes lanes, where kMostLanes <= width.
template <std::size_t kMostLanes>
void restore_with(std::span<const std::uint8_t> bytes, std::size_t at, const ValueScales& scales, std::size_t width,
                  float* out) {
  const hn::CappedTag<float, kMostLanes> floats;
  const hn::RebindToSigned<decltype(floats)> ints;
  const hn::Rebind<std::uint8_t, decltype(floats)> narrow;
  // The last lanes overlap those before them, rather than run past the vector.
  const std::size_t lanes = hn::Lanes(floats), last = width - lanes;
  const auto overlapping = hn::FirstN(floats, round_up(last, lanes) - last);
  const auto& step_of = steps();
  for (const std::uint8_t* from = bytes.data(); from < bytes.data() + bytes.size(); from += width, out += width) {
    const auto step = hn::Set(floats, step_of[from[width - 1]]);
    const float *mean = &scales.mean[at], *deviation = &scales.deviation[at];
    const auto restore = [&](std::size_t k) HWY_ATTR {
      const auto byte = hn::ConvertTo(floats, hn::PromoteTo(ints, hn::LoadU(narrow, from + k)));
      const auto deviations = hn::Mul(hn::Sub(byte, hn::Set(floats, kMiddle)), step);
      const auto values = hn::MulAdd(deviations, hn::LoadU(floats, deviation + k), hn::LoadU(floats, mean + k));
      hn::StoreU(values, floats, out + k);
      return hn::Mul(values, values);
    };
    auto squares = hn::IfThenZeroElse(overlapping, restore(last));
    for (std::size_t k = 0; k < last; k += lanes) squares = hn::Add(squares, restore(k));
    out[width - 1] = -hn::GetLane(hn::SumOfLanes(floats, squares)) / 2;
    at += width;
    if (at == scales.mean.size()) at = 0;
  }
}

}  // namespace

void restore_lanes(std::span<const std::uint8_t> bytes, std::size_t at, const ValueScales& scales, std::size_t width,
                   float* out) {
  if (width >= kMaxLanes) return restore_with<kMaxLanes>(bytes, at, scales, width, out);
  if (width >= kMaxLanes / 2) return restore_with<kMaxLanes / 2>(bytes, at, scales, width, out);
  restore_with<1>(bytes, at, scales, width, out);
}

}  // namespace imk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace imk {

HWY_EXPORT(restore_lanes);

ValueScales scales_of(KernelKind kind, std::span<const Encoding> encodings, std::size_t dimension) {
  if (encodings.empty()) return {};
  const std::size_t width = dimension + 1, period = kind == KernelKind::kIntermediate ? encodings[0].size() : width;
  const Encoding origin = encodings[0];
  std::vector<double> sums(period), squares(period);
  double count = 0;
  for (const Encoding& encoding : encodings) {
    for (std::size_t first = 0; first < encoding.size(); first += period, ++count) {
      for (std::size_t i = 0; i < period; ++i) {
        const double offset = encoding[first + i] - origin[i];
        sums[i] += offset;
        squares[i] += offset * offset;
      }
    }
  }
  ValueScales scales{std::vector<float>(period), std::vector<float>(period)};
  for (std::size_t i = 0; i < period; ++i) {
    if (i % width == dimension) continue;
    const double mean = sums[i] / count;
    scales.mean[i] = static_cast<float>(origin[i] + mean);
    scales.deviation[i] = static_cast<float>(std::sqrt(std::max(0.0, squares[i] / count - mean * mean)));
  }
  return scales;
}

void round_encoding(Encoding encoding, const ValueScales& scales, std::size_t dimension,
                    std::span<std::uint8_t> bytes) {
  const std::size_t period = scales.mean.size();
  IMK_CHECK(bytes.size() == encoding.size() && encoding.size() % period == 0);
  std::vector<float> deviations(dimension);
  for (std::size_t first = 0; first < encoding.size(); first += dimension + 1) {
    const float *mean = &scales.mean[first % period], *deviation = &scales.deviation[first % period];
    float farthest = 0;
    for (std::size_t k = 0; k < dimension; ++k) {
      deviations[k] = deviation[k] > 0 ? (encoding[first + k] - mean[k]) / deviation[k] : 0;
      farthest = std::max(farthest, std::abs(deviations[k]));
    }
    const auto* step = std::lower_bound(steps().begin(), steps().end() - 1, farthest / kMostSteps);
    bytes[first + dimension] = static_cast<std::uint8_t>(step - steps().begin());
    for (std::size_t k = 0; k < dimension; ++k) {
      const float count = std::clamp(deviations[k] / *step, -kMostSteps, kMostSteps);
      bytes[first + k] = static_cast<std::uint8_t>(std::lrint(count + kMiddle));
    }
  }
}

void restore_vectors(std::span<const std::uint8_t> bytes, std::size_t first, const ValueScales& scales,
                     std::size_t dimension, float* out) {
  const std::size_t width = dimension + 1;
  IMK_CHECK(first % width == 0 && bytes.size() % width == 0);
  HWY_DYNAMIC_DISPATCH(restore_lanes)(bytes, first % scales.mean.size(), scales, width, out);
}

}  // namespace imk
#endif

#include "pipeline/features/network/token_steps.hpp"

#include <cmath>
#include <numbers>

#include "pipeline/arrays/check.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/features/network/token_steps.cpp"
#include <hwy/foreach_target.h>

#include "pipeline/arrays/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace imk::HWY_NAMESPACE {
namespace {

// The mean of term(value) over the token's values.
HWY_INLINE float mean_over(std::span<const float> token, const auto& term) {
  constexpr std::size_t kSums = 2 * kMaxLanes;
  std::array<float, kSums> sums{};
  std::size_t c = 0;
  for (; c + kSums <= token.size(); c += kSums) {
    for (std::size_t i = 0; i < kSums; ++i) sums[i] += term(token[c + i]);
  }
  float rest = 0;
  for (const float value : token.subspan(c)) rest += term(value);
  Vector total = splat(0);
  for (std::size_t i = 0; i < kSums; i += kLanes) total = hn::Add(total, load(&sums[i]));
  return (sum_of(total) + rest) / static_cast<float>(token.size());
}

// x / (1 + exp(-u)) for u = sqrt(8 / pi) (x + 0.044715 x^3), in a form whose exponent is never positive.
HWY_INLINE Vector gelu_of(Vector x) {
  constexpr float kCubic = 0.044715F, kSlope = 1.5957691F;
  const Vector size = hn::Abs(x);
  const Vector exponent = hn::Mul(size, hn::MulAdd(hn::Mul(x, x), splat(-kCubic), splat(-1)));
  const Vector odds = ScaledExp2(kSlope * std::numbers::log2e_v<float>).add_roughly(exponent, splat(0));
  return hn::NegMulAdd(size, hn::Div(odds, hn::Add(odds, splat(1))), hn::Max(x, splat(0)));
}

}  // namespace

void normalize_token(std::span<const float> token, const float* gain, const float* offset, float epsilon, float* out) {
  const float mean = mean_over(token, [](float value) { return value; });
  const float variance = mean_over(token, [mean](float value) { return (value - mean) * (value - mean); });
  const float unit = 1 / std::sqrt(variance + epsilon);
  for (std::size_t c = 0; c < token.size(); ++c) out[c] = (token[c] - mean) * unit * gain[c] + offset[c];
}

void gelu_of_all(std::span<const float> values, float* out) {
  const std::size_t whole = values.size() / kLanes * kLanes;
  for (std::size_t i = 0; i < whole; i += kLanes) store(gelu_of(load(&values[i])), out + i);
  for (std::size_t i = whole; i < values.size(); ++i) out[i] = hn::GetLane(gelu_of(splat(values[i])));
}

}  // namespace imk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace imk {

HWY_EXPORT(normalize_token);
HWY_EXPORT(gelu_of_all);

void normalize_tokens(std::span<const float> tokens, std::span<const float> gain, std::span<const float> offset,
                      float epsilon, std::span<float> out) {
  const std::size_t width = gain.size();
  IMK_CHECK(width > 0 && offset.size() == width && tokens.size() % width == 0 && out.size() == tokens.size());
  for (std::size_t first = 0; first < tokens.size(); first += width) {
    HWY_DYNAMIC_DISPATCH(normalize_token)
    (tokens.subspan(first, width), gain.data(), offset.data(), epsilon, &out[first]);
  }
}

void gelu(std::span<const float> values, std::span<float> out) {
  IMK_CHECK(out.size() == values.size());
  const FlushDenormals flush;
  HWY_DYNAMIC_DISPATCH(gelu_of_all)(values, out.data());
}

}  // namespace imk
#endif

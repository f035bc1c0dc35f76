// Each lane works for one query, so a softmax needs no sum across lanes, and its weights are the next product's panel.
#include "pipeline/features/network/attention.hpp"

#include <bit>
#include <cmath>
#include <numbers>

#include "pipeline/arrays/check.hpp"
#include "pipeline/arrays/multiply.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/features/network/attention.cpp"
#include <hwy/foreach_target.h>

#include "pipeline/arrays/pairs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace imk::HWY_NAMESPACE {
namespace {

// No sum of products may overflow 32 bits. A query's softmax weights are scaled to a total of at most kWeightTotal.
constexpr float kLargestSum = 2e9, kLargestCount = 32767;
constexpr float kWeightTotal = 1 << 19, kLargestValue = 2047;
// The keys of a plain background have equal small weights. Dithering keeps them from all being rounded the same way.
constexpr std::array kDither{-0.4375F, 0.0625F, -0.1875F, 0.3125F, -0.3125F, 0.1875F, -0.0625F, 0.4375F};

// Quantizes one head's queries, keys or values to 16-bit multiples ("counts") of a common step.
class Quantizer {
 public:
  // As integers, the bits of magnitudes sort like the floats, with NaN last. So a NaN reaches every result.
  Quantizer(const float* first, const AttentionShape& shape, float largest_count) : first_(first), shape_(shape) {
    constexpr float kNearZero = 1e-12F;
    auto largest = std::bit_cast<std::int32_t>(kNearZero);
    for (std::size_t token = 0; token < shape.tokens; ++token) {
      for (const float value : row(token)) largest = std::max(largest, std::bit_cast<std::int32_t>(std::abs(value)));
    }
    step_ = std::bit_cast<float>(largest) / largest_count;
  }

  [[nodiscard]] float step() const { return step_; }

  // Pairs each channel in the first half of a token with a channel in the second half.
  void pair_channels(std::size_t token, Pair* out) const {
    const std::size_t half = divide_up(shape_.head_width, 2);
    pair(row(token).first(half), row(token).subspan(half), out);
  }

  void pair_with_next(std::size_t token, Pair* out) const {
    pair(row(token), token + 1 < shape_.tokens ? row(token + 1) : std::span<const float>(), out);
  }

 private:
  [[nodiscard]] std::span<const float> row(std::size_t token) const {
    return {first_ + token * 3 * shape_.heads * shape_.head_width, shape_.head_width};
  }

  void pair(std::span<const float> lows, std::span<const float> highs, Pair* out) const {
    const float gain = 1 / step_;
    for (std::size_t i = 0; i < highs.size(); ++i) out[i] = pair_of(gain * lows[i], gain * highs[i]);
    for (std::size_t i = highs.size(); i < lows.size(); ++i) out[i] = pair_of(gain * lows[i], 0);
  }

  const float* first_;
  AttentionShape shape_;
  float step_ = 0;
};

// Replaces the scores of kLanes queries by their quantized softmax weights, packing two keys into each row. Returns the
// weight that a count of 1 stands for.
Vector softmax_into_pairs(float* scores, std::size_t keys, float gain) {
  float* const end = scores + keys * kTileColumns;
  Vector top = load(scores), total = splat(0);
  HWY_UNROLL(4)
  for (const float* at = scores; at < end; at += kTileColumns) top = hn::Max(top, load(at));
  const ScaledExp2 weight_of(gain * std::numbers::log2e_v<float>);
  for (float* at = scores; at < end; at += kTileColumns) {
    const Vector weight = weight_of.add_roughly(hn::Sub(load(at), top), splat(0));
    total = hn::Add(total, weight);
    store(weight, at);
  }
  store(splat(0), end);
  const Vector counts = hn::Min(splat(kLargestCount), hn::Div(splat(kWeightTotal), total));
  const auto rounded = [&](std::size_t key) HWY_ATTR {
    const Vector dither = splat(kDither[key % kDither.size()]);
    const Vector count = hn::MulAdd(load(scores + key * kTileColumns), counts, dither);
    return hn::BitCast(Ints(), hn::Add(count, splat(kRounder)));
  };
  for (std::size_t key = 0; key < keys; key += 2) {
    const IntVector pairs = hn::Or(hn::And(rounded(key), hn::Set(Ints(), 0xffff)), hn::ShiftLeft<16>(rounded(key + 1)));
    store(hn::BitCast(Floats(), pairs), scores + key / 2 * kTileColumns);
  }
  return hn::Div(splat(1), hn::Mul(counts, total));
}

class Head {
 public:
  Head(const float* first, const AttentionShape& shape, float scale)
      : shape_(shape),
        channel_pairs_(divide_up(shape.head_width, 2)),
        key_pairs_(divide_up(shape.tokens, 2)),
        queries_(first, shape, largest_count()) {
    thread_local std::array<Scratch, 5> scratch;
    scores_ = scratch[0].floats((shape.tokens + kTileRows) * kTileColumns);
    panel_ = scratch[1].floats((shape.head_width + kTileRows) * kTileColumns);
    keys_ = scratch[2].floats(shape.tokens * channel_pairs_);
    values_ = scratch[3].floats(key_pairs_ * shape.head_width);
    query_ = scratch[4].floats(channel_pairs_);

    const std::size_t width = shape.heads * shape.head_width;
    const Quantizer keys(first + width, shape, largest_count()), values(first + 2 * width, shape, kLargestValue);
    for (std::size_t token = 0; token < shape.tokens; ++token)
      keys.pair_channels(token, keys_ + token * channel_pairs_);
    for (std::size_t pair = 0; pair < key_pairs_; ++pair)
      values.pair_with_next(2 * pair, values_ + pair * shape.head_width);
    score_step_ = scale * queries_.step() * keys.step();
    value_step_ = std::isfinite(score_step_) ? values.step() : NAN;
  }

  // Attends for at most kTileColumns queries. Unused lanes work on whatever the panel holds, and are dropped.
  template <std::size_t kVectors>
  void mix(Range queries, float* mixed) const {
    for (std::size_t q = 0; q < queries.size(); ++q) {
      queries_.pair_channels(queries.first + q, query_);
      for (std::size_t k = 0; k < channel_pairs_; ++k) panel_[k * kTileColumns + q] = query_[k];
    }
    multiply_pairs<kVectors>(as_stored(keys_, channel_pairs_), shape_.tokens, channel_pairs_, panel_, scores_);
    std::array<float, kTileColumns> weight_steps{};
    for (std::size_t q = 0; q < queries.size(); q += kLanes) {
      store(softmax_into_pairs(scores_ + q, shape_.tokens, score_step_), &weight_steps[q]);
    }
    multiply_pairs<kVectors>(transposed(values_, shape_.head_width), shape_.head_width, key_pairs_, scores_, panel_);
    for (std::size_t q = 0; q < queries.size(); ++q) {
      float* out = mixed + (queries.first + q) * shape_.heads * shape_.head_width;
      const float step = value_step_ * weight_steps[q];
      for (std::size_t c = 0; c < shape_.head_width; ++c) out[c] = step * panel_[c * kTileColumns + q];
    }
  }

 private:
  [[nodiscard]] float largest_count() const {
    return std::min(kLargestCount, std::floor(std::sqrt(kLargestSum / static_cast<float>(shape_.head_width))));
  }

  AttentionShape shape_;
  std::size_t channel_pairs_, key_pairs_;
  Quantizer queries_;
  float score_step_ = 0, value_step_ = 0;
  Pair *keys_ = nullptr, *values_ = nullptr, *query_ = nullptr;
  // These two buffers have a column for each query.
  float* scores_ = nullptr;  // overwritten by the softmax weights
  float* panel_ = nullptr;   // the queries' channel pairs, overwritten by the results
};

}  // namespace

void attend_with_head(const float* first, const AttentionShape& shape, float scale, float* mixed) {
  const Head head(first, shape, scale);
  for (const Range queries : runs_of(shape.tokens, kTileColumns)) {
    with_vectors_for(queries.size(), [&](auto vectors) HWY_ATTR { head.mix<vectors()>(queries, mixed); });
  }
}

}  // namespace imk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace imk {

HWY_EXPORT(attend_with_head);

void attend(std::span<const float> projected, const AttentionShape& shape, float scale, std::span<float> mixed) {
  IMK_CHECK(scale > 0 && mixed.size() == shape.tokens * shape.heads * shape.head_width);
  IMK_CHECK(projected.size() == 3 * mixed.size());
  const FlushDenormals flush;
  for (std::size_t first = 0; first < shape.heads * shape.head_width; first += shape.head_width) {
    HWY_DYNAMIC_DISPATCH(attend_with_head)(projected.data() + first, shape, scale, mixed.data() + first);
  }
}

}  // namespace imk
#endif

#include "pipeline/kernels/rounding.hpp"

#include <cmath>

#include "pipeline/arrays/check.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/kernels/rounding.cpp"
#include <hwy/foreach_target.h>

#include "pipeline/arrays/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace imk::HWY_NAMESPACE {

void restore_values(std::span<const std::uint8_t> bytes, const float* low, const float* step, float* out) {
  const hn::Rebind<std::uint8_t, Floats> narrow;
  const auto restore = [&](std::size_t at) HWY_ATTR {
    const Vector steps = hn::ConvertTo(Floats(), hn::PromoteTo(Ints(), hn::LoadU(narrow, bytes.data() + at)));
    store(hn::Add(hn::Mul(steps, load(step + at)), load(low + at)), out + at);
  };
  if (bytes.size() < kLanes) {
    for (std::size_t i = 0; i < bytes.size(); ++i) out[i] = static_cast<float>(bytes[i]) * step[i] + low[i];
    return;
  }
  for (std::size_t at = 0; at + kLanes < bytes.size(); at += kLanes) restore(at);
  restore(bytes.size() - kLanes);  // overlaps the vector before it, rather than run past the bytes
}

void restore_norms(float* vectors, std::size_t count, std::size_t dimension) {
  const std::size_t whole = dimension / kLanes * kLanes;
  const auto in_tail = hn::FirstN(Floats(), dimension - whole);
  for (std::size_t v = 0; v < count; ++v) {
    float* vector = vectors + v * (dimension + 1);
    const Vector tail = hn::IfThenElseZero(in_tail, load(vector + whole));
    Vector squares = hn::Mul(tail, tail);
    for (std::size_t k = 0; k < whole; k += kLanes) squares = hn::MulAdd(load(vector + k), load(vector + k), squares);
    vector[dimension] = -sum_of(squares) / 2;
  }
}

}  // namespace imk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace imk {
namespace {

constexpr float kSteps = 255;

}  // namespace

HWY_EXPORT(restore_values);
HWY_EXPORT(restore_norms);

ValueRanges ranges_of(KernelKind kind, std::span<const Item> items, std::size_t dimension) {
  if (items.empty()) return {};
  const std::size_t width = dimension + 1, period = kind == KernelKind::kIntermediate ? items[0].size() : width;
  std::vector<float> low(items[0].begin(), items[0].begin() + period), high = low;
  for (const Item& item : items) {
    for (std::size_t first = 0; first < item.size(); first += period) {
      for (std::size_t i = 0; i < period; ++i) {
        low[i] = std::min(low[i], item[first + i]);
        high[i] = std::max(high[i], item[first + i]);
      }
    }
  }
  ValueRanges ranges{std::vector<float>(period), std::vector<float>(period)};
  for (std::size_t i = 0; i < period; ++i) {
    if (i % width == dimension) continue;
    ranges.low[i] = low[i];
    ranges.step[i] = (high[i] - low[i]) / kSteps;
  }
  return ranges;
}

void round_item(Item item, const ValueRanges& ranges, std::span<std::uint8_t> bytes) {
  const std::size_t period = ranges.low.size();
  IMK_CHECK(bytes.size() == item.size() && item.size() % period == 0);
  for (std::size_t first = 0; first < item.size(); first += period) {
    for (std::size_t i = 0; i < period; ++i) {
      const float steps = ranges.step[i] > 0 ? (item[first + i] - ranges.low[i]) / ranges.step[i] : 0;
      bytes[first + i] = static_cast<std::uint8_t>(std::min(steps + 0.5F, kSteps));
    }
  }
}

void restore_vectors(std::span<const std::uint8_t> bytes, std::size_t first, const ValueRanges& ranges,
                     std::size_t dimension, float* out) {
  const std::size_t width = dimension + 1, period = ranges.low.size();
  IMK_CHECK(first % width == 0 && bytes.size() % width == 0);
  for (std::size_t done = 0; done < bytes.size();) {
    const std::size_t place = (first + done) % period;
    const auto part = bytes.subspan(done, std::min(period - place, bytes.size() - done));
    HWY_DYNAMIC_DISPATCH(restore_values)(part, &ranges.low[place], &ranges.step[place], out + done);
    done += part.size();
  }
  HWY_DYNAMIC_DISPATCH(restore_norms)(out, bytes.size() / width, dimension);
}

}  // namespace imk
#endif

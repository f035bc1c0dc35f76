#include "pipeline/cluster/memberships.hpp"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/cluster/memberships.cpp"
#include <hwy/foreach_target.h>

#include "pipeline/arrays/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace imk::HWY_NAMESPACE {

// With r = nearest / distance and s = r^(1 / (f - 1)), the membership is u = s / sum(s), and u^f = s r / sum(s)^f.
// No s exceeds 1 and the nearest center's is 1, so nothing overflows and the sum is never 0.
void weigh_rows(float* values, std::size_t rows, std::size_t columns, float fuzzifier) {
  const Vector floor = splat(1e-12F);  // for a distance of 0, or one that rounding made negative
  const ScaledExp2 power_of(1 / std::max(fuzzifier - 1, 1e-9F)), normalizer_of(fuzzifier);
  // Each step runs over all rows, so that one row's sum across lanes overlaps the next row's work.
  thread_local Scratch scratch;
  float* logarithms = scratch.floats(columns + rows + kLanes);
  float* per_row = logarithms + columns;
  for (std::size_t r = 0; r < rows; ++r) {
    Vector least = splat(kNoCenter);
    HWY_UNROLL(4)
    for (std::size_t c = 0; c < columns; c += kLanes) least = hn::Min(least, load(values + r * columns + c));
    per_row[r] = min_of(hn::Max(least, floor));
  }
  for (std::size_t r = 0; r < rows; ++r) {
    const Vector nearest = splat(per_row[r]);
    float* row = values + r * columns;
    // A single loop here would have too long a dependency chain for the CPU to overlap its iterations.
    for (std::size_t c = 0; c < columns; c += kLanes) {
      const Vector distance = load(row + c), ratio = hn::Div(nearest, hn::Max(distance, floor));
      store(ratio, row + c);
      store(hn::IfThenElse(hn::Ge(distance, splat(kNoCenter)), splat(-HUGE_VALF), log2_of(ratio)), logarithms + c);
    }
    Vector total = splat(0);
    for (std::size_t c = 0; c < columns; c += kLanes) {
      const Vector power = power_of(load(logarithms + c));
      total = hn::Add(total, power);
      store(hn::Mul(power, load(row + c)), row + c);
    }
    per_row[r] = sum_of(total);
  }
  for (std::size_t r = 0; r < rows; r += kLanes) store(normalizer_of(hn::Neg(log2_of(load(per_row + r)))), per_row + r);
  for (std::size_t r = 0; r < rows; ++r) {
    const Vector normalizer = splat(per_row[r]);
    HWY_UNROLL(4)
    for (float* at = values + r * columns; at < values + (r + 1) * columns; at += kLanes) {
      store(hn::Mul(load(at), normalizer), at);
    }
  }
}

}  // namespace imk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace imk {

HWY_EXPORT(weigh_rows);

void distances_to_weights(float* values, std::size_t rows, std::size_t columns, double fuzzifier) {
  const FlushDenormals flush;
  HWY_DYNAMIC_DISPATCH(weigh_rows)(values, rows, columns, static_cast<float>(fuzzifier));
}

}  // namespace imk
#endif

#include "pipeline/cluster/memberships.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/cluster/memberships.cpp"
#include <hwy/foreach_target.h>

#include "pipeline/arrays/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace imk::HWY_NAMESPACE {

// With r = nearest / distance and s = r^(1 / (f - 1)), the membership is u = s / sum(s), and u^f = s r / sum(s)^f.
// No s exceeds 1 and the nearest center's is 1, so nothing overflows and the sum is never 0.
void weigh_rows(float* values, std::size_t rows, std::size_t columns, float fuzzifier) {
  const Vector floor = splat(1e-12F);  // a descriptor on a center, or a rounding error past it
  const ScaledExp2 share_of(1 / std::max(fuzzifier - 1, 1e-9F)), normalizer_of(fuzzifier);
  for (float* row = values; row < values + rows * columns; row += columns) {
    Vector least = splat(kNoCenter), total = splat(0);
    for (std::size_t c = 0; c < columns; c += kLanes) least = hn::Min(least, load(row + c));
    const Vector nearest = hn::Max(hn::MinOfLanes(Floats(), least), floor);
    for (std::size_t c = 0; c < columns; c += kLanes) {
      const Vector ratio = hn::Div(nearest, hn::Max(load(row + c), floor));
      const Vector share = hn::IfThenZeroElse(hn::Ge(load(row + c), splat(kNoCenter)), share_of(log2_of(ratio)));
      total = hn::Add(total, share);
      store(hn::Mul(share, ratio), row + c);
    }
    const Vector normalizer = normalizer_of(hn::Neg(log2_of(hn::SumOfLanes(Floats(), total))));
    for (std::size_t c = 0; c < columns; c += kLanes) store(hn::Mul(load(row + c), normalizer), row + c);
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

#include "pipeline/arrays/standardize.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/arrays/standardize.cpp"
#include <hwy/foreach_target.h>

#include "pipeline/arrays/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace imk::HWY_NAMESPACE {

void standardize_row(const float* values, std::span<const float> means, const float* factors, float farthest,
                     float* out) {
  const std::size_t size = means.size();
  // The last vector overlaps the one before it, rather than run past the row.
  for (std::size_t next = 0; size >= kLanes && next < size; next += kLanes) {
    const std::size_t at = std::min(next, size - kLanes);
    const Vector scaled = hn::Mul(hn::Sub(load(values + at), load(&means[at])), load(factors + at));
    store(hn::Min(hn::Max(scaled, splat(-farthest)), splat(farthest)), out + at);
  }
  for (std::size_t at = 0; size < kLanes && at < size; ++at) {
    out[at] = std::min(farthest, std::max(-farthest, (values[at] - means[at]) * factors[at]));
  }
}

}  // namespace imk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace imk {

HWY_EXPORT(standardize_row);

void standardize(const float* values, std::span<const float> means, const float* factors, float farthest, float* out) {
  HWY_DYNAMIC_DISPATCH(standardize_row)(values, means, factors, farthest, out);
}

}  // namespace imk
#endif

#include "pipeline/svm/logistic/softmax.hpp"

#include <cfloat>
#include <cmath>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/svm/logistic/softmax.cpp"
#include <hwy/foreach_target.h>

#include "pipeline/arrays/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace imk::HWY_NAMESPACE {

void normalize_rows(Matrix& logits, float* tops, float* totals) {
  const ScaledExp2 exponential(std::numbers::log2e_v<float>);
  for (std::size_t r = 0; r < logits.rows; ++r) {
    float *const first = logits.at(r), *const last = logits.at(r + 1);
    Vector top = splat(-FLT_MAX), total = splat(0);
    for (const float* at = first; at < last; at += kLanes) top = hn::Max(top, load(at));
    tops[r] = max_of(top);
    for (float* at = first; at < last; at += kLanes) {
      store(exponential(hn::Sub(load(at), splat(tops[r]))), at);
      total = hn::Add(total, load(at));
    }
    totals[r] = sum_of(total);
    for (float* at = first; at < last; at += kLanes) store(hn::Mul(load(at), splat(1 / totals[r])), at);
  }
}

}  // namespace imk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace imk {

HWY_EXPORT(normalize_rows);

std::vector<float> softmax_of_rows(Matrix& logits, std::size_t classes) {
  for (std::size_t r = 0; r < logits.rows; ++r) std::ranges::fill(logits.row(r).subspan(classes), -FLT_MAX / 2);
  std::vector<float> tops(logits.rows), totals(logits.rows);
  HWY_DYNAMIC_DISPATCH(normalize_rows)(logits, tops.data(), totals.data());
  for (std::size_t r = 0; r < logits.rows; ++r) tops[r] += std::log(totals[r]);
  return tops;
}

}  // namespace imk
#endif

#include "pipeline/svm/smo/exact_outputs.hpp"

#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/svm/smo/exact_outputs.cpp"
#include <hwy/foreach_target.h>

#include "pipeline/arrays/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace imk::HWY_NAMESPACE {
namespace {

using Doubles = hn::CappedTag<double, kMaxLanes / 2>;
using Units = hn::RebindToSigned<Doubles>;
using Narrow = hn::Rebind<float, Doubles>;
constexpr std::size_t kDoubleLanes = hn::MaxLanes(Doubles());
constexpr std::size_t kColumnsAtOnce = 4;

// Also prefetches the same rows of the columns `coming`.
template <std::size_t kColumns>
HWY_INLINE void apply_columns(const ColumnChange* changes, const ColumnChange* coming, double anchor_value, Range rows,
                              std::int64_t* outputs) {
  const auto anchor = hn::Set(Doubles(), anchor_value);
  std::array<ColumnChange, kColumns> local_copy;
  std::copy_n(changes, kColumns, local_copy.begin());
  for (std::size_t line = rows.first; line < rows.last; line += kMaxLanes) {
    for (std::size_t c = 0; c < kColumns; ++c) __builtin_prefetch(coming[c].column + line);
    HWY_UNROLL(4)
    for (std::size_t r = line; r < line + kMaxLanes; r += kDoubleLanes) {
      auto sum = hn::LoadU(Units(), outputs + r);
      HWY_UNROLL(4)
      for (const ColumnChange& change : local_copy) {
        const auto kernel = hn::PromoteTo(Doubles(), hn::LoadU(Narrow(), change.column + r));
        const auto after = hn::BitCast(Units(), hn::MulAdd(hn::Set(Doubles(), change.after), kernel, anchor));
        const auto before = hn::BitCast(Units(), hn::MulAdd(hn::Set(Doubles(), change.before), kernel, anchor));
        sum = hn::Add(sum, hn::Sub(after, before));
      }
      hn::StoreU(sum, Units(), outputs + r);
    }
  }
}

}  // namespace

void apply_changes(std::span<const ColumnChange> changes, double anchor, Range rows, std::int64_t* outputs) {
  std::size_t c = 0;
  for (; c + kColumnsAtOnce <= changes.size(); c += kColumnsAtOnce) {
    const std::size_t coming = std::min(c + kColumnsAtOnce, changes.size() - kColumnsAtOnce);
    apply_columns<kColumnsAtOnce>(&changes[c], &changes[coming], anchor, rows, outputs);
  }
  for (; c < changes.size(); ++c) apply_columns<1>(&changes[c], &changes[c], anchor, rows, outputs);
}

}  // namespace imk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace imk {

HWY_EXPORT(apply_changes);

// A product must stay under a third of the anchor, so that anchor + product keeps the anchor's exponent. An output must
// fit 64 bits, which is 2^11 anchors; a partial sum may wrap around. The dual objective never falls below 0, so ||w||^2
// is at most 2 * rows * cost, which bounds every output.
OutputScale::OutputScale(std::size_t rows, double cost, double kernel_value) {
  constexpr double kAnchorsInOutput = 0x1p11, kSafety = 4;
  const double largest_product = cost * kernel_value;
  const double largest_output = std::sqrt(2 * static_cast<double>(rows) * largest_product);
  const int exponent = std::ilogb(kSafety * std::max(largest_product, largest_output / kAnchorsInOutput)) + 1;
  anchor_ = std::ldexp(1.5, exponent);
  unit_ = std::ldexp(std::numeric_limits<double>::epsilon(), exponent);
}

void OutputScale::apply(std::span<const ColumnChange> changes, Range rows, std::int64_t* outputs) const {
  HWY_DYNAMIC_DISPATCH(apply_changes)(changes, anchor_, rows, outputs);
}

}  // namespace imk
#endif

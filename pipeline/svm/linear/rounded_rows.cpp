#include "pipeline/svm/linear/rounded_rows.hpp"

#include <cmath>

#include "pipeline/arrays/check.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/svm/linear/rounded_rows.cpp"
#include <hwy/foreach_target.h>

#include "pipeline/arrays/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace imk::HWY_NAMESPACE {
namespace {

using Row = RoundedRows::Row;
using Bytes = hn::Rebind<std::int8_t, Floats>;
using Doubles = hn::CappedTag<double, kMaxLanes / 2>;
constexpr std::size_t kDoubleLanes = hn::MaxLanes(Doubles());
constexpr float kMostSteps = 127;
constexpr std::size_t kRowsAtOnce = 4;
constexpr std::size_t kFetchedAhead = 8 * kSegment;

void round_segments(std::span<const float> values, Row row) {
  for (std::size_t first = 0; first < values.size(); first += kSegment) {
    Vector largest = splat(std::numeric_limits<float>::min() * kMostSteps);
    for (std::size_t k = first; k < first + kSegment; k += kLanes)
      largest = hn::Max(largest, hn::Abs(load(&values[k])));
    const float step = max_of(largest) / kMostSteps;
    row.steps[first / kSegment] = step;
    for (std::size_t k = first; k < first + kSegment; k += kLanes) {
      const auto steps = hn::NearestInt(hn::Mul(load(&values[k]), splat(1 / step)));
      hn::StoreU(hn::DemoteTo(Bytes(), steps), Bytes(), row.bytes + k);
    }
  }
}

void restore_segments(Row row, Range columns, float* out) {
  for (std::size_t k = columns.first; k < columns.last; k += kLanes, out += kLanes) {
    store(hn::Mul(load_bytes(row.bytes + k), splat(row.steps[k / kSegment])), out);
  }
}

float dot_segments(Row row, std::span<const float> weights) {
  Vector sum = splat(0);
  for (std::size_t first = 0; first < weights.size(); first += kSegment) {
    __builtin_prefetch(row.bytes + first + kFetchedAhead);
    Vector segment = hn::Mul(load_bytes(row.bytes + first), load(&weights[first]));
    HWY_UNROLL(16)
    for (std::size_t k = kLanes; k < kSegment; k += kLanes) {
      segment = hn::MulAdd(load_bytes(row.bytes + first + k), load(&weights[first + k]), segment);
    }
    sum = hn::MulAdd(segment, splat(row.steps[first / kSegment]), sum);
  }
  return sum_of(sum);
}

template <std::size_t kRows>
HWY_INLINE void add_together(const RoundedRows& all, const WeightedRow* some, double scale, std::span<double> sums) {
  const hn::Rebind<std::int32_t, Doubles> ints;
  const hn::Rebind<std::int8_t, Doubles> bytes;
  std::array<Row, kRows> rows;
  for (std::size_t r = 0; r < kRows; ++r) rows[r] = all.at(some[r].row);
  for (std::size_t first = 0; first < sums.size(); first += kSegment) {
    hn::Vec<Doubles> factors[kRows];
    HWY_UNROLL(4)
    for (std::size_t r = 0; r < kRows; ++r) {
      __builtin_prefetch(rows[r].bytes + first + kFetchedAhead);
      factors[r] = hn::Trunc(hn::Set(Doubles(), scale * some[r].weight * rows[r].steps[first / kSegment]));
    }
    HWY_UNROLL(8)
    for (std::size_t k = first; k < first + kSegment; k += kDoubleLanes) {
      auto sum = hn::LoadU(Doubles(), &sums[k]);
      HWY_UNROLL(4)
      for (std::size_t r = 0; r < kRows; ++r) {
        const auto values = hn::PromoteTo(Doubles(), hn::PromoteTo(ints, hn::LoadU(bytes, rows[r].bytes + k)));
        sum = hn::MulAdd(values, factors[r], sum);
      }
      hn::StoreU(sum, Doubles(), &sums[k]);
    }
  }
}

void add_weighted(const RoundedRows& all, std::span<const WeightedRow> some, double scale, std::span<double> sums) {
  std::size_t r = 0;
  for (; r + kRowsAtOnce <= some.size(); r += kRowsAtOnce) add_together<kRowsAtOnce>(all, &some[r], scale, sums);
  for (; r < some.size(); ++r) add_together<1>(all, &some[r], scale, sums);
}

}  // namespace
}  // namespace imk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace imk {

HWY_EXPORT(round_segments);
HWY_EXPORT(restore_segments);
HWY_EXPORT(dot_segments);
HWY_EXPORT(add_weighted);

RoundedRows::RoundedRows(std::size_t rows, std::size_t columns)
    : rows_(rows),
      segments_(columns / kSegment),
      stride_(segments_ + columns / sizeof(float)),
      memory_(rows * stride_) {
  IMK_CHECK(columns % kSegment == 0);
}

RoundedRows::Row RoundedRows::at(std::size_t row) const {
  float* steps = memory_.data() + row * stride_;
  return {steps, reinterpret_cast<std::int8_t*>(steps + segments_)};
}

std::span<std::byte> RoundedRows::bytes(Range rows) const {
  return std::as_writable_bytes(std::span(at(rows.first).steps, rows.size() * stride_));
}

float RoundedRows::largest_step() const {
  float largest = 0;
  for (std::size_t row = 0; row < rows_; ++row) {
    largest = std::max(largest, std::ranges::max(std::span(at(row).steps, segments_)));
  }
  return largest;
}

void RoundedRows::set(std::size_t row, std::span<const float> values) {
  IMK_CHECK(row < rows_ && values.size() == columns());
  HWY_DYNAMIC_DISPATCH(round_segments)(values, at(row));
}

void RoundedRows::restore(std::size_t row, Range columns, float* out) const {
  HWY_DYNAMIC_DISPATCH(restore_segments)(at(row), columns, out);
}

float RoundedRows::dot(std::size_t row, std::span<const float> weights) const {
  return HWY_DYNAMIC_DISPATCH(dot_segments)(at(row), weights);
}

void RoundedRows::add_rows(std::span<const WeightedRow> rows, double scale, std::span<double> sums) const {
  IMK_CHECK(rows.size() <= kMostAddedRows && sums.size() == columns());
  HWY_DYNAMIC_DISPATCH(add_weighted)(*this, rows, scale, sums);
}

}  // namespace imk
#endif

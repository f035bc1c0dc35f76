// The array types that the whole pipeline uses, and small helpers for lists of indices.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <tuple>
#include <type_traits>
#include <vector>

namespace imk {

using Indices = std::vector<std::size_t>;

// The indices of some images of a dataset.
using Images = std::span<const std::size_t>;

// A read-only span that keeps its memory alive for as long as any copy of the span exists.
template <class T>
struct Shared : std::span<const T> {
  Shared() = default;
  Shared(std::span<const T> values, std::shared_ptr<const void> holder)
      : std::span<const T>(values), holder_(std::move(holder)) {}
  explicit Shared(std::vector<T> values) : Shared(std::make_shared<const std::vector<T>>(std::move(values))) {}

 private:
  explicit Shared(const std::shared_ptr<const std::vector<T>>& values) : Shared(*values, values) {}

  std::shared_ptr<const void> holder_;
};

template <class T>
Shared<T> as_values(const Shared<std::byte>& bytes) {
  return {{reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)},
          std::make_shared<Shared<std::byte>>(bytes)};
}

// The half-open interval [first, last).
struct Range {
  std::size_t first = 0, last = 0;

  [[nodiscard]] std::size_t size() const { return last - first; }
};

// A dense row-major matrix.
struct Matrix {
  Matrix() = default;
  Matrix(std::size_t row_count, std::size_t column_count)
      : rows(row_count), columns(column_count), values(row_count * column_count) {}

  // Keeps the allocation, unless that is huge and far too large. The values are unspecified afterwards.
  void reshape(std::size_t row_count, std::size_t column_count) {
    rows = row_count;
    columns = column_count;
    constexpr std::size_t kHugeFloats = 4 << 20;
    if (values.capacity() > std::max(kHugeFloats, 2 * rows * columns)) values = std::vector<float>();
    values.resize(rows * columns);
  }
  [[nodiscard]] float* at(std::size_t r) { return values.data() + r * columns; }
  [[nodiscard]] const float* at(std::size_t r) const { return values.data() + r * columns; }
  [[nodiscard]] std::span<float> row(std::size_t r) { return {at(r), columns}; }
  [[nodiscard]] std::span<const float> row(std::size_t r) const { return {at(r), columns}; }
  [[nodiscard]] std::vector<float> column(std::size_t c, Range some_rows) const {
    std::vector<float> picked(some_rows.size());
    for (std::size_t r = 0; r < picked.size(); ++r) picked[r] = at(some_rows.first + r)[c];
    return picked;
  }
  static auto fields(auto& self) { return std::tie(self.rows, self.columns, self.values); }

  std::size_t rows = 0, columns = 0;
  std::vector<float> values;
};

inline float squared_distance(std::span<const float> a, std::span<const float> b) {
  float sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += (a[i] - b[i]) * (a[i] - b[i]);
  return sum;
}

// Keeps four partial sums, so that the CPU can overlap the additions.
inline float squared_norm(std::span<const float> x) {
  float a = 0, b = 0, c = 0, d = 0;
  for (std::size_t i = 0; i + 4 <= x.size(); i += 4) {
    a += x[i] * x[i];
    b += x[i + 1] * x[i + 1];
    c += x[i + 2] * x[i + 2];
    d += x[i + 3] * x[i + 3];
  }
  for (const float rest : x.last(x.size() % 4)) a += rest * rest;
  return (a + b) + (c + d);
}

// 0, 1, ..., count - 1.
inline Indices first_indices(std::size_t count) {
  Indices indices(count);
  for (std::size_t i = 0; i < count; ++i) indices[i] = i;
  return indices;
}

// values[at[0]], values[at[1]], ...
template <class Values>
auto pick(const Values& values, std::span<const std::size_t> at) {
  std::vector<typename Values::value_type> picked;
  picked.reserve(at.size());
  for (const std::size_t index : at) picked.push_back(values[index]);
  return picked;
}

// Sorts the values and removes duplicates.
template <class T>
std::vector<T> sorted_set(std::vector<T> values) {
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

// The index at which `value` is, or would be inserted, in the ascending `values`.
template <class Values>
std::size_t place_in(const Values& values, const typename Values::value_type& value) {
  return static_cast<std::size_t>(std::lower_bound(values.begin(), values.end(), value) - values.begin());
}

constexpr std::size_t divide_up(std::size_t count, std::size_t by) { return (count + by - 1) / by; }
constexpr std::size_t round_up(std::size_t count, std::size_t to) { return divide_up(count, to) * to; }

// Cuts [0, count) into ranges of `size`. The last range may be shorter.
inline std::vector<Range> runs_of(std::size_t count, std::size_t size) {
  std::vector<Range> runs;
  for (std::size_t first = 0; first < count; first += size) runs.push_back({first, std::min(count, first + size)});
  return runs;
}

// Cuts `indices` into groups of `size`. The last group may be smaller.
inline std::vector<Indices> groups_of(const Indices& indices, std::size_t size) {
  std::vector<Indices> groups(divide_up(indices.size(), size));
  for (std::size_t i = 0; i < indices.size(); ++i) groups[i / size].push_back(indices[i]);
  return groups;
}

}  // namespace imk

#pragma once

#include <cstdint>

#include "pipeline/arrays/large_array.hpp"
#include "pipeline/arrays/matrix.hpp"

namespace imk {

// This many neighboring values of a row share one quantization step: their largest magnitude / 127.
constexpr std::size_t kSegment = 64;

struct WeightedRow {
  std::uint32_t row = 0;
  float weight = 0;
};

// Rows of features, quantized to 8 bits: a value is its byte times the step of its segment.
class RoundedRows {
 public:
  // The limits within which `add_rows` is exact: on the rows in one call, and on scale * weight * step.
  static constexpr std::size_t kMostAddedRows = 1024;
  static constexpr double kLargestFactor = 0x1p36;

  RoundedRows() = default;
  // `columns` is a multiple of kSegment. The values are unspecified.
  RoundedRows(std::size_t rows, std::size_t columns);
  static double row_bytes(double columns) { return columns * (1 + sizeof(float) / double{kSegment}); }

  [[nodiscard]] std::size_t size() const { return rows_; }
  [[nodiscard]] std::size_t columns() const { return segments_ * kSegment; }
  void set(std::size_t row, std::span<const float> values);
  // Some rows as they lie in memory, for checkpoints and messages.
  [[nodiscard]] std::span<std::byte> bytes(Range rows) const;
  [[nodiscard]] float largest_step() const;

  // Both ends of `columns` are multiples of kSegment.
  void restore(std::size_t row, Range columns, float* out) const;
  [[nodiscard]] float dot(std::size_t row, std::span<const float> weights) const;
  // Adds the rows to `sums`, each times `scale` and its weight. Each segment's factor is truncated to an integer, so
  // the sums are integers that do not depend on the order of the rows.
  void add_rows(std::span<const WeightedRow> rows, double scale, std::span<double> sums) const;

  struct Row {
    float* steps = nullptr;
    std::int8_t* bytes = nullptr;
  };
  [[nodiscard]] Row at(std::size_t row) const;

 private:
  std::size_t rows_ = 0, segments_ = 0, stride_ = 0;
  LargeArray memory_;
};

}  // namespace imk

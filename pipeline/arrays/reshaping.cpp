#include "pipeline/arrays/reshaping.hpp"

#include <functional>
#include <numeric>

namespace imk {

Matrix transpose_of(const Matrix& matrix) {
  constexpr std::size_t kStripRows = 16;  // 16 floats fill a cache line of the result
  Matrix result(matrix.columns, matrix.rows);
  for (const Range strip : runs_of(matrix.rows, kStripRows)) {
    for (std::size_t c = 0; c < matrix.columns; ++c) {
      for (std::size_t r = strip.first; r < strip.last; ++r) result.at(c)[r] = matrix.at(r)[c];
    }
  }
  return result;
}

Matrix rows_of(const Matrix& matrix, const Indices& rows) {
  Matrix some(rows.size(), matrix.columns);
  for (std::size_t r = 0; r < rows.size(); ++r) std::ranges::copy(matrix.row(rows[r]), some.at(r));
  return some;
}

void append_rows(Matrix& matrix, const Matrix& more) {
  if (more.values.empty()) return;
  matrix.values.insert(matrix.values.end(), more.values.begin(), more.values.end());
  matrix.rows += more.rows;
  matrix.columns = more.columns;
}

void subtract_from(Matrix& matrix, const Matrix& other) {
  std::ranges::transform(matrix.values, other.values, matrix.values.begin(), std::minus<>());
}

void scale_columns(Matrix& matrix, const std::vector<float>& factors) {
  for (std::size_t r = 0; r < matrix.rows; ++r) {
    std::transform(factors.begin(), factors.end(), matrix.at(r), matrix.at(r), std::multiplies<>());
  }
}

Indices indices_in(Range range) {
  Indices indices(range.size());
  std::iota(indices.begin(), indices.end(), range.first);
  return indices;
}

Indices without(Images all, Images others) {
  Indices rest;
  std::ranges::set_difference(all, others, std::back_inserter(rest));
  return rest;
}

Indices places_in(Images all, Images some) {
  Indices places;
  for (const std::size_t value : some) places.push_back(place_in(all, value));
  return places;
}

}  // namespace imk

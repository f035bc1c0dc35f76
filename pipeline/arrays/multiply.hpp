// Matrix products in SIMD, with results that do not depend on how the work is divided.
#pragma once

#include <cstddef>
#include <numeric>

#include "pipeline/arrays/matrix.hpp"

namespace imk {

// An array whose rows start `stride` floats apart.
template <class Float>
struct Strided {
  Float* values = nullptr;
  std::size_t stride = 0;
};

// Entry (r, k) is values[r * row_step + k * depth_step], so a matrix can be read as stored or transposed.
struct LeftFactor {
  const float* values = nullptr;
  std::size_t row_step = 0, depth_step = 0;
};

inline LeftFactor as_stored(const float* values, std::size_t stride) {
  return {.values = values, .row_step = stride, .depth_step = 1};
}

inline LeftFactor transposed(const float* values, std::size_t stride) {
  return {.values = values, .row_step = 1, .depth_step = stride};
}

// out (rows x columns) = left (rows x depth) * right (depth x columns). An entry is summed in order of depth, so its
// value does not depend on which other rows and columns are computed with it.
struct Product {
  std::size_t rows = 0, depth = 0, columns = 0;
  LeftFactor left;
  Strided<const float> right;
  Strided<float> out;
  bool accumulate = false;  // add to `out`
};

void multiply(const Product& product);

// Reshapes `out` to left * right.
void multiply(const Matrix& left, const Matrix& right, Matrix& out);

// transposed(rows) * rows: the sum of each row's outer product with itself.
Matrix scatter_of(const Matrix& rows);

inline double dot_product(std::span<const float> a, std::span<const float> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace imk

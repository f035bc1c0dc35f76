#pragma once

#include <cstddef>

#include "pipeline/arrays/matrix.hpp"

namespace imk {

// out (rows x columns) = left (rows x depth) * right (depth x columns). An entry is summed in order of depth, so its
// value does not depend on which other rows and columns are computed with it.
struct Product {
  std::size_t rows = 0, depth = 0, columns = 0;
  const float* left = nullptr;
  std::size_t left_row_step = 0, left_depth_step = 1;  // swap them to multiply by a transpose
  const float* right = nullptr;
  std::size_t right_stride = 0;
  float* out = nullptr;
  std::size_t out_stride = 0;
  bool accumulate = false;  // add to `out`
};

void multiply(const Product& product);

// Reshapes `out` to left * right.
void multiply(const Matrix& left, const Matrix& right, Matrix& out);

}  // namespace imk

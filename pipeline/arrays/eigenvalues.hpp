#pragma once

#include <vector>

#include "pipeline/arrays/matrix.hpp"

namespace imk {

struct Eigenpairs {
  std::vector<double> values;  // descending
  Matrix vectors;              // one in each row
};

// Of a symmetric matrix, given by its size x size entries.
Eigenpairs eigenpairs(const std::vector<double>& symmetric, std::size_t size);
double smallest_eigenvalue(const Matrix& symmetric);

// Eigen blocks its sums by cache size. After this call it assumes the same sizes on every machine.
void make_eigen_reproducible();

}  // namespace imk

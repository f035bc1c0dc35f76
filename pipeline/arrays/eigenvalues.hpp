#pragma once

#include <vector>

#include "pipeline/arrays/matrix.hpp"

namespace imk {

struct Eigenpairs {
  std::vector<double> values;  // descending
  Matrix vectors;              // one in each row
};

// The `count` largest of a positive semidefinite matrix, given by its size x size entries. Of a large matrix they are
// approximate: the vectors are orthonormal, and span nearly the same variance as the true ones.
Eigenpairs leading_eigenpairs(const std::vector<double>& symmetric, std::size_t size, std::size_t count);
double smallest_eigenvalue(const Matrix& symmetric);

// Eigen blocks its sums by cache size. After this call it assumes the same sizes on every machine.
void make_eigen_reproducible();

}  // namespace imk

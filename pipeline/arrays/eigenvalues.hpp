#pragma once

#include <vector>

#include "pipeline/arrays/matrix.hpp"

namespace imk {

struct Eigenpairs {
  std::vector<double> values;  // descending
  Matrix vectors;              // one in each row
};

// The `count` largest eigenpairs of a positive semidefinite size x size matrix. For a large matrix they are
// approximate: the vectors are orthonormal, and span nearly the same variance as the true eigenvectors.
Eigenpairs leading_eigenpairs(const std::vector<double>& symmetric, std::size_t size, std::size_t count);
// `count` orthonormal rows that span nearly as much of a positive semidefinite matrix's variance as its leading
// eigenvectors. They take a small share of the time of leading_eigenpairs, for when only the span matters.
Matrix leading_span(Matrix symmetric, std::size_t count);
double smallest_eigenvalue(const Matrix& symmetric);

// Eigen orders its sums by the CPU's cache sizes. This fixes those sizes, so that every machine rounds alike.
void make_eigen_reproducible();

}  // namespace imk

#include "pipeline/arrays/eigenvalues.hpp"

#include <Eigen/Eigenvalues>
#include <Eigen/QR>

#include "pipeline/arrays/check.hpp"
#include "pipeline/arrays/multiply.hpp"
#include "pipeline/arrays/random.hpp"

namespace imk {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;

constexpr Index kLargestExact = 256;  // a full decomposition of 1,280 rows takes seconds
constexpr Index kOversampling = 32;
constexpr int kIterations = 5;

// Orthonormal columns that nearly span the leading eigenvectors, by subspace iteration.
MatrixXd leading_subspace(const MatrixXd& matrix, Index width) {
  Random random(0);
  MatrixXd basis(matrix.rows(), width);
  for (double& value : basis.reshaped()) value = random.uniform(-1, 1);
  for (int iteration = 0; iteration < kIterations; ++iteration) {
    const Eigen::HouseholderQR<MatrixXd> factors(matrix * basis);
    basis = factors.householderQ() * MatrixXd::Identity(matrix.rows(), width);
  }
  return basis;
}

// The `count` largest pairs of Eigen's result, which has ascending values and an eigenvector in each column.
Eigenpairs largest_pairs(const Eigen::VectorXd& values, const MatrixXd& vectors, std::size_t count) {
  Eigenpairs pairs{{}, Matrix(count, vectors.rows())};
  for (std::size_t place = 0; place < count; ++place) {
    const Index column = values.size() - 1 - static_cast<Index>(place);
    Eigen::Map<Eigen::VectorXf>(pairs.vectors.at(place), vectors.rows()) = vectors.col(column).cast<float>();
    pairs.values.push_back(values[column]);
  }
  return pairs;
}

// Modified Gram-Schmidt.
void orthonormalize_rows(Matrix& rows) {
  const auto row = [&](std::size_t r) {
    return Eigen::Map<Eigen::VectorXf>(rows.at(r), static_cast<Index>(rows.columns));
  };
  for (std::size_t r = 0; r < rows.rows; ++r) {
    for (std::size_t earlier = 0; earlier < r; ++earlier) row(r) -= row(r).dot(row(earlier)) * row(earlier);
    row(r).normalize();
  }
}

}  // namespace

Matrix leading_span(Matrix symmetric, std::size_t count) {
  constexpr int kSpanIterations = 8;
  // Of the mean eigenvalue. The ridge changes no eigenvector, and keeps the rows independent if the rank is low.
  constexpr float kRidge = 0.01F;
  const std::size_t size = symmetric.rows;
  float trace = 0;
  for (std::size_t k = 0; k < size; ++k) trace += symmetric.at(k)[k];
  for (float& value : symmetric.values) value = trace > 0 ? value / trace : 0;
  for (std::size_t k = 0; k < size; ++k) symmetric.at(k)[k] += kRidge / static_cast<float>(size);

  Random random(0);
  Matrix span(count, size), product;
  for (float& value : span.values) value = static_cast<float>(random.uniform(-1, 1));
  for (int iteration = 0; iteration < kSpanIterations; ++iteration) {
    multiply(span, symmetric, product);
    std::swap(span, product);
    orthonormalize_rows(span);
  }
  return span;
}

Eigenpairs leading_eigenpairs(const std::vector<double>& symmetric, std::size_t size, std::size_t count) {
  IMK_CHECK(symmetric.size() == size * size && count <= size);
  const auto n = static_cast<Index>(size), width = static_cast<Index>(count) + kOversampling;
  const MatrixXd matrix = Eigen::Map<const MatrixXd>(symmetric.data(), n, n);
  if (n <= kLargestExact || n <= 2 * width) {
    const Eigen::SelfAdjointEigenSolver<MatrixXd> solver(matrix);
    return largest_pairs(solver.eigenvalues(), solver.eigenvectors(), count);
  }
  const MatrixXd basis = leading_subspace(matrix, width), product = matrix * basis;
  const Eigen::SelfAdjointEigenSolver<MatrixXd> solver(MatrixXd(basis.transpose() * product));
  return largest_pairs(solver.eigenvalues(), basis * solver.eigenvectors(), count);
}

double smallest_eigenvalue(const Matrix& symmetric) {
  const auto n = static_cast<Index>(symmetric.rows);
  const MatrixXd matrix = Eigen::Map<const Eigen::MatrixXf>(symmetric.at(0), n, n).cast<double>();
  return Eigen::SelfAdjointEigenSolver<MatrixXd>(matrix, Eigen::EigenvaluesOnly).eigenvalues()[0];
}

void make_eigen_reproducible() { Eigen::setCpuCacheSizes(32 << 10, 512 << 10, 4 << 20); }

}  // namespace imk

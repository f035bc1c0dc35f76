#include "pipeline/arrays/eigenvalues.hpp"

#include <Eigen/Eigenvalues>

namespace imk {

Eigenpairs eigenpairs(const std::vector<double>& symmetric, std::size_t size) {
  const auto n = static_cast<Eigen::Index>(size);
  const Eigen::MatrixXd matrix = Eigen::Map<const Eigen::MatrixXd>(symmetric.data(), n, n);
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(matrix);
  Eigenpairs pairs{{}, Matrix(size, size)};
  for (Eigen::Index i = n - 1; i >= 0; --i) {
    Eigen::Map<Eigen::VectorXf>(pairs.vectors.at(pairs.values.size()), n) = solver.eigenvectors().col(i).cast<float>();
    pairs.values.push_back(solver.eigenvalues()[i]);
  }
  return pairs;
}

double smallest_eigenvalue(const Matrix& symmetric) {
  const auto n = static_cast<Eigen::Index>(symmetric.rows);
  const Eigen::MatrixXd matrix = Eigen::Map<const Eigen::MatrixXf>(symmetric.at(0), n, n).cast<double>();
  return Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd>(matrix, Eigen::EigenvaluesOnly).eigenvalues()[0];
}

void make_eigen_reproducible() { Eigen::setCpuCacheSizes(32 << 10, 512 << 10, 4 << 20); }

}  // namespace imk

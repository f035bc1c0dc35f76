// For each class, minimizes  a' K a / 2 + C / 2 * sum of max(0, 1 - y k(x)' a)^2  over the landmarks' coefficients a.
// The kernel has 1 added, which stands in for the bias.
#include "pipeline/svm/nystrom.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <numeric>

#include "pipeline/arrays/multiply.hpp"
#include "pipeline/arrays/simd.hpp"

namespace imk {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;

constexpr double kTolerance = 1e-4;
constexpr double kJitter = 1e-4;  // of the mean diagonal; covers repeated landmarks and float rounding
// The share of images inside the margin that the preconditioner assumes.
constexpr double kActiveShare = 0.05;
// Rows that stay in cache between the product that scores them and the one that adds their gradient.
constexpr std::size_t kStripRows = 32;

// With K = L L' and I + g L' L = R R', the variables w = R' L' a see a Hessian near the identity, because the
// landmarks' own rows stand in for all rows (Rudi, Carratino and Rosasco's FALKON preconditioner).
class Preconditioner {
 public:
  explicit Preconditioner(const NystromProblem& problem) {
    const auto m = static_cast<Index>(problem.landmark_gram.rows);
    left_ = Eigen::Map<const Eigen::MatrixXf>(problem.landmark_gram.at(0), m, m).cast<double>();
    left_.diagonal().array() += kJitter * left_.diagonal().mean() + 1e-9;
    left_.array() += 1;
    factor(left_);
    right_ = MatrixXd::Identity(m, m);
    const double gain = problem.cost * kActiveShare * static_cast<double>(problem.images) / static_cast<double>(m);
    constexpr Index kBand = 256;  // band by band, to skip the zeros of L
    for (Index first = 0; first < m; first += kBand) {
      const Index end = std::min(m, first + kBand);
      right_.topLeftCorner(end, end).selfadjointView<Eigen::Lower>().rankUpdate(
          left_.block(first, 0, end - first, end).transpose(), gain);
    }
    factor(right_);
  }

  // L' a, whose squared norm is a' K a.
  [[nodiscard]] MatrixXd whitened(const MatrixXd& variables) const { return solve_transposed(right_, variables); }
  [[nodiscard]] MatrixXd coefficients(const MatrixXd& whitened) const { return solve_transposed(left_, whitened); }
  [[nodiscard]] MatrixXd gradient(const MatrixXd& whitened, const MatrixXd& loss_gradient) const {
    return solve(right_, whitened + solve(left_, loss_gradient));
  }

 private:
  static void factor(MatrixXd& matrix) {
    if (Eigen::LLT<Eigen::Ref<MatrixXd>>(matrix).info() != Eigen::Success) {
      throw std::runtime_error("the landmarks' Gram matrix is not positive definite; use a larger --sigma");
    }
    matrix.triangularView<Eigen::StrictlyUpper>().setZero();
  }
  static MatrixXd solve(const MatrixXd& lower, const MatrixXd& values) {
    return lower.triangularView<Eigen::Lower>().solve(values);
  }
  static MatrixXd solve_transposed(const MatrixXd& lower, const MatrixXd& values) {
    return lower.transpose().triangularView<Eigen::Upper>().solve(values);
  }

  MatrixXd left_, right_;
};

// Adds, for each class, the loss's gradient in the kernel's m columns, then in the added 1, then the loss itself.
void add_chunk(const NystromProblem& problem, const Indices& classes, const Matrix& coefficients,
               const Eigen::VectorXd& biases, std::size_t chunk, ExactSums& total) {
  const std::size_t m = problem.local.columns, width = coefficients.columns;
  Matrix errors(kStripRows, width), gradients(classes.size(), m);
  std::vector<double> error_sums(classes.size()), losses(classes.size());
  const std::size_t end = std::min(problem.local.rows, (chunk + 1) * kChunkRows);
  for (std::size_t first = chunk * kChunkRows; first < end; first += kStripRows) {
    const std::size_t rows = std::min(kStripRows, end - first);
    multiply({.rows = rows,
              .depth = m,
              .columns = width,
              .left = as_stored(problem.local.at(first), m),
              .right = {coefficients.at(0), width},
              .out = {errors.at(0), width}});
    for (std::size_t r = 0; r < rows; ++r) {
      for (std::size_t c = 0; c < classes.size(); ++c) {
        const double sign = problem.labels.has(first + r, classes[c]) ? 1 : -1;
        const double slack = std::max(0.0, 1 - sign * (errors.at(r)[c] + biases[static_cast<Index>(c)]));
        error_sums[c] += errors.at(r)[c] = static_cast<float>(-sign * slack);
        losses[c] += slack * slack / 2;
      }
    }
    multiply({.rows = classes.size(),
              .depth = rows,
              .columns = m,
              .left = transposed(errors.at(0), width),
              .right = {problem.local.at(first), m},
              .out = {gradients.at(0), m},
              .accumulate = true});
  }
  for (std::size_t c = 0; c < classes.size(); ++c) {
    total.add(c * (m + 2), gradients.row(c));
    total.add(c * (m + 2) + m, error_sums[c]);
    total.add(c * (m + 2) + m + 1, losses[c]);
  }
}

void step(const NystromProblem& problem, const Preconditioner& preconditioner, const Indices& classes,
          NystromState& state, const Reduction& sum_over_ranks) {
  const auto m = static_cast<Index>(problem.local.columns), count = static_cast<Index>(classes.size());
  MatrixXd variables(m, count);
  for (Index c = 0; c < count; ++c) std::copy_n(state.searches[classes[c]].point().data(), m, &variables(0, c));
  const MatrixXd whitened = preconditioner.whitened(variables), exact = preconditioner.coefficients(whitened);
  Matrix coefficients(problem.local.columns, round_up(classes.size(), kMaxLanes));
  for (Index i = 0; i < m; ++i) {
    for (Index c = 0; c < count; ++c) coefficients.at(i)[c] = static_cast<float>(exact(i, c));
  }
  const Eigen::VectorXd biases = exact.colwise().sum();
  const auto sums = ExactSums::over_chunks(
      classes.size() * (problem.local.columns + 2), divide_up(problem.local.rows, kChunkRows), sum_over_ranks,
      [&](std::size_t chunk, ExactSums& total) { add_chunk(problem, classes, coefficients, biases, chunk, total); });
  const MatrixXd totals = problem.cost * Eigen::Map<const MatrixXd>(sums.data(), m + 2, count);
  const MatrixXd gradients = preconditioner.gradient(whitened, totals.topRows(m).rowwise() + totals.row(m));
  for (Index c = 0; c < count; ++c) {
    state.searches[classes[c]].step(whitened.col(c).squaredNorm() / 2 + totals(m + 1, c),
                                    {gradients.col(c).data(), problem.local.columns});
  }
  ++state.steps;
}

}  // namespace

NystromSolution solve_nystrom(const NystromProblem& problem, NystromState& state, const Reduction& sum_over_ranks,
                              const std::function<void()>& after_step) {
  const std::size_t m = problem.landmark_gram.rows;
  const Preconditioner preconditioner(problem);
  state.searches.resize(problem.classes, Lbfgs(std::vector<double>(m), kTolerance));
  while (state.steps < kNystromSteps) {
    Indices unfinished = first_indices(problem.classes);
    std::erase_if(unfinished, [&](std::size_t c) { return state.searches[c].done(); });
    if (unfinished.empty()) break;
    step(problem, preconditioner, unfinished, state, sum_over_ranks);
    if (after_step) after_step();
  }
  MatrixXd variables(m, problem.classes);
  for (Index c = 0; c < variables.cols(); ++c) std::copy_n(state.searches[c].best().data(), m, &variables(0, c));
  const MatrixXd exact = preconditioner.coefficients(preconditioner.whitened(variables));
  NystromSolution solution{Matrix(problem.classes, m), {}};
  std::copy_n(exact.data(), exact.size(), solution.coefficients.at(0));
  for (Index c = 0; c < exact.cols(); ++c) solution.biases.push_back(static_cast<float>(exact.col(c).sum()));
  solution.converged =
      std::all_of(state.searches.begin(), state.searches.end(), [](const Lbfgs& search) { return search.done(); });
  return solution;
}

double nystrom_bytes(double landmarks, double classes) {
  constexpr double kFactorEntryBytes = 2 * sizeof(double), kWorkSpaceEntryBytes = 1;  // of the preconditioner
  constexpr double kStateCopies = 3;  // the searches themselves, and two packed ones while a checkpoint is replaced
  const double matrices = (sizeof(float) + kFactorEntryBytes + kWorkSpaceEntryBytes) * landmarks * landmarks;
  return matrices + kStateCopies * classes * Lbfgs::bytes_for(landmarks);
}

}  // namespace imk

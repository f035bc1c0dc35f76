#include "pipeline/svm/linear/preconditioner.hpp"

#include <Eigen/Cholesky>

#include "pipeline/arrays/multiply.hpp"
#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/svm/linear/rounded_rows.hpp"

namespace imk {
namespace {

// One scale for each segment, since the sample is too small to estimate one for each column. Zero columns are padding.
std::vector<float> column_scales(const Matrix& sample, double gain) {
  std::vector<float> squares(sample.columns), scales;
  for (std::size_t r = 0; r < sample.rows; ++r) {
    for (std::size_t k = 0; k < sample.columns; ++k) squares[k] += sample.at(r)[k] * sample.at(r)[k];
  }
  for (const Range segment : runs_of(sample.columns, kSegment)) {
    const auto sums = std::span(squares).subspan(segment.first, segment.size());
    const std::size_t used = std::max<std::size_t>(1, sums.size() - std::ranges::count(sums, 0.0F));
    const double mean = std::accumulate(sums.begin(), sums.end(), 0.0) / static_cast<double>(used * sample.rows);
    scales.insert(scales.end(), sums.size(), static_cast<float>(1 / std::sqrt(1 + gain * mean)));
  }
  return scales;
}

}  // namespace

Preconditioner::Preconditioner(Matrix sample, double gain) : scales_(column_scales(sample, gain)) {
  scale_columns(sample, scales_);
  transposed_ = transpose_of(sample);
  Matrix inner = scatter_of(transposed_);
  const auto side = static_cast<Eigen::Index>(inner.rows);
  Eigen::Map<Eigen::MatrixXf> values(inner.at(0), side, side);
  // With less damping, the noise of each sampled row would count as a direction common to all rows.
  values.diagonal().array() += values.diagonal().mean();
  values = values.cast<double>().llt().solve(Eigen::MatrixXd::Identity(side, side)).cast<float>();
  multiply(inner, sample, damped_);
}

Matrix Preconditioner::times(Matrix gradients) const {
  scale_columns(gradients, scales_);
  Matrix along, damped;
  multiply(gradients, transposed_, along);
  multiply(along, damped_, damped);
  std::ranges::transform(gradients.values, damped.values, gradients.values.begin(), std::minus<>());
  scale_columns(gradients, scales_);
  return gradients;
}

}  // namespace imk

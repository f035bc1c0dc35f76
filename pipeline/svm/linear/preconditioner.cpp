#include "pipeline/svm/linear/preconditioner.hpp"

#include <Eigen/Cholesky>

#include "pipeline/arrays/multiply.hpp"
#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/svm/linear/rounded_rows.hpp"

namespace imk {
namespace {

// One column alone would be misjudged by so few rows. Columns of zeros only fill a segment.
std::vector<float> column_scales(const Matrix& sample, double gain) {
  std::vector<float> squares(sample.columns), scales;
  for (std::size_t r = 0; r < sample.rows; ++r) {
    for (std::size_t k = 0; k < sample.columns; ++k) squares[k] += sample.at(r)[k] * sample.at(r)[k];
  }
  for (const Range segment : runs_of(sample.columns, kSegment)) {
    const auto own = std::span(squares).subspan(segment.first, segment.size());
    const std::size_t used = std::max<std::size_t>(1, own.size() - std::ranges::count(own, 0.0F));
    const double mean = std::accumulate(own.begin(), own.end(), 0.0) / static_cast<double>(used * sample.rows);
    scales.insert(scales.end(), own.size(), static_cast<float>(1 / std::sqrt(1 + gain * mean)));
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
  // Less damping would take each sampled row's own noise for a direction of all rows.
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

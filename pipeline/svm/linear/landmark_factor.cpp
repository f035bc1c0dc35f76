#include "pipeline/svm/linear/landmark_factor.hpp"

#include <Eigen/Core>

#include "pipeline/arrays/check.hpp"
#include "pipeline/arrays/parallel.hpp"

namespace imk {

// The rows of `values` that belong to this panel, less what the features above them account for.
Matrix LandmarkFactor::unexplained(std::size_t panel, const float* values, std::size_t columns) const {
  Matrix rest(kPanel, columns);
  multiply({.rows = kPanel,
            .depth = panel * kPanel,
            .columns = columns,
            .left = transposed(block(0, panel), kPanel),
            .right = {values, columns},
            .out = {rest.at(0), columns}});
  const float* own = values + panel * kPanel * columns;
  std::transform(own, own + rest.values.size(), rest.at(0), rest.at(0), std::minus<>());
  return rest;
}

// One step of forward substitution: with features in the rows above, this panel's rows become features too.
void LandmarkFactor::substitute(std::size_t panel, float* values, std::size_t columns) const {
  const Matrix rest = unexplained(panel, values, columns);
  multiply({.rows = kPanel,
            .depth = kPanel,
            .columns = columns,
            .left = transposed(block(panel, panel), kPanel),
            .right = {rest.at(0), columns},
            .out = {values + panel * kPanel * columns, columns}});
}

void LandmarkFactor::invert_diagonal(std::size_t panel) {
  // Relative to a landmark's kernel value with itself. The jitter covers repeated landmarks and float rounding.
  constexpr double kJitter = 1e-4;
  constexpr Eigen::Index kSide = kPanel;
  using Block = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  Eigen::Map<Block> stored(block(panel, panel), kSide, kSide);
  const Matrix rest = unexplained(panel, block(0, panel), kPanel);
  Eigen::MatrixXd lower = Eigen::Map<const Block>(rest.at(0), kSide, kSide).cast<double>();
  Eigen::MatrixXd inverse = Eigen::MatrixXd::Identity(kSide, kSide);
  for (Eigen::Index k = 0; k < kSide; ++k) {
    const double jitter = kJitter * stored(k, k), pivot = lower(k, k) + jitter;
    const double factor = pivot > jitter / 2 && jitter > 0 ? 1 / std::sqrt(pivot) : 0;
    lower.col(k) *= factor;
    inverse.col(k) *= factor;
    for (Eigen::Index later = k + 1; later < kSide; ++later) {
      lower.col(later).tail(kSide - later) -= lower(later, k) * lower.col(k).tail(kSide - later);
      inverse.col(later).head(k + 1) -= lower(later, k) * inverse.col(k).head(k + 1);
    }
  }
  stored = inverse.cast<float>();
}

// A panel's columns are kernel values like any other image's, so each finished panel advances all later ones a step.
void LandmarkFactor::compute(const Gram& gram, const NodeProcesses& crew) {
  Indices own;  // this process's unfinished panels, longest first
  for (std::size_t panel = panels_; panel-- > 0;) {
    if (panel % crew.size == crew.member) own.push_back(panel);
  }
  parallel_for(own.size(), [&](std::size_t i) {
    const std::size_t panel = own[i];
    std::fill(block(0, panel), block(panel + 1, panel), 0.0F);
    gram({panel * kPanel, std::min(landmarks_, (panel + 1) * kPanel)}, {block(0, panel), kPanel});
    if (panel == 0) invert_diagonal(panel);
  });
  for (std::size_t finished = 0; finished < panels_; ++finished) {
    crew.meet();
    std::erase(own, finished);
    parallel_for(own.size(), [&](std::size_t i) {
      const std::size_t panel = own[own.size() - 1 - i];
      substitute(finished, block(0, panel), kPanel);
      if (panel == finished + 1) invert_diagonal(panel);
    });
  }
}

bool LandmarkFactor::has_full_rank() const {
  for (std::size_t landmark = 0; landmark < landmarks_; ++landmark) {
    const std::size_t panel = landmark / kPanel, within = landmark % kPanel;
    if (!(block(panel, panel)[within * kPanel + within] > 0)) return false;
  }
  return true;
}

void LandmarkFactor::to_features(Matrix& values) const {
  IMK_CHECK(values.rows == size());
  for (std::size_t panel = 0; panel < panels_; ++panel) substitute(panel, values.at(0), values.columns);
}

void LandmarkFactor::to_coefficients(Matrix& weights) const {
  IMK_CHECK(weights.rows == size());
  const std::size_t columns = weights.columns;
  Matrix solved(kPanel, columns);
  for (std::size_t panel = panels_; panel-- > 0;) {
    float* own = weights.at(panel * kPanel);
    multiply({.rows = kPanel,
              .depth = kPanel,
              .columns = columns,
              .left = as_stored(block(panel, panel), kPanel),
              .right = {own, columns},
              .out = {solved.at(0), columns}});
    std::ranges::copy(solved.values, own);
    for (float& value : solved.values) value = -value;
    multiply({.rows = panel * kPanel,
              .depth = kPanel,
              .columns = columns,
              .left = as_stored(block(0, panel), kPanel),
              .right = {solved.at(0), columns},
              .out = {weights.at(0), columns},
              .accumulate = true});
  }
}

}  // namespace imk

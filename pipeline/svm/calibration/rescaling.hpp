#pragma once

#include "pipeline/arrays/matrix.hpp"

namespace imk {

// Brings the decision values of one set of SVMs to the scale of another, which has another kernel or cost.
struct Rescaling {
  double factor = 1;
  std::vector<double> offsets;  // of each class

  // Both matrices are the same images x classes; no labels are used. The rescaling gives `values` the mean that each
  // class has in `reference`, and the variance of `reference` pooled over the classes.
  static Rescaling matching(const Matrix& values, const Matrix& reference);
  void apply(Matrix& values) const;
};

// The moments of each class's decision values, leaving out kAbsentClass.
struct ColumnMoments {
  explicit ColumnMoments(const Matrix& values);

  std::vector<double> means;
  std::vector<double> squares;  // the sum of squared differences from the column's mean
};

// The deviation of decision values grows as (training images)^p. Estimates p from the same images x classes under two
// sets of SVMs, where the SVMs of `more` had `size_ratio` times as many training images as the SVMs of `fewer`.
double spreading_power(const Matrix& fewer, const Matrix& more, double size_ratio);

}  // namespace imk

#pragma once

#include "pipeline/arrays/matrix.hpp"

namespace imk {

// Brings the decision values of one set of SVMs to the scale of another, which has another kernel or cost.
struct Rescaling {
  double factor = 1;
  std::vector<double> offsets;  // of each class

  // Both matrices are the same images x classes, and their labels play no part. Afterwards `values` have each class's
  // mean in `reference`, and its variance over all classes.
  static Rescaling matching(const Matrix& values, const Matrix& reference);
  void apply(Matrix& values) const;
};

// Of decision values, without those of SVMs that had no image of their class.
struct ColumnMoments {
  explicit ColumnMoments(const Matrix& values);

  std::vector<double> means;
  std::vector<double> squares;  // of the values about their column's mean
};

// Decision values spread out as their SVMs get more training images. This is the power of that number with which they
// do, from the same images x classes under SVMs on `fewer` images, and on `size_ratio` times as many.
double spreading_power(const Matrix& fewer, const Matrix& more, double size_ratio);

}  // namespace imk

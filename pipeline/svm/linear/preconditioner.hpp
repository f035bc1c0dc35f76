#pragma once

#include "pipeline/arrays/matrix.hpp"

namespace imk {

// Approximates the inverse of a linear SVM's Hessian, I + gain * (the mean outer product of the rows), up to a factor.
// It equalizes the scales of the segments, and then damps the few directions in which a sample of rows varies most.
class Preconditioner {
 public:
  static constexpr std::size_t kSampleRows = 128;

  Preconditioner(Matrix sample, double gain);
  // Applies the preconditioner to each row.
  [[nodiscard]] Matrix times(Matrix gradients) const;

 private:
  std::vector<float> scales_;  // of each column
  // With S the scaled sample and t the mean squared norm of its rows, these are S' and (t I + S S')^-1 S.
  Matrix transposed_, damped_;
};

}  // namespace imk

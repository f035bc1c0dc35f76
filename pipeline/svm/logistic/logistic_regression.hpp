#pragma once

#include "pipeline/arrays/exact_sum.hpp"
#include "pipeline/arrays/targets.hpp"

namespace imk {

// Some of a rank's rows. Sums within a chunk are in floating point, and sums over chunks are exact.
struct LabelledChunk {
  Indices rows;
  Targets labels;
};
using LabelledChunks = std::vector<LabelledChunk>;

// Logistic regression on standardized columns: a softmax for exclusive classes, and else one logistic function for
// each. Every rank gives its own rows. All methods but `logits` are collective, and their results depend on the chunks
// but not on which ranks hold them.
class LogisticRegression {
 public:
  // The columns' means and deviations are those of `training`. `between_chunks` may throw.
  LogisticRegression(const Matrix& features, const LabelledChunks& training, std::size_t classes,
                     Reduction sum_over_ranks, std::function<void()> between_chunks);

  // Lowers |w|^2 / 2 + cost * (the rows' losses), from the present weights w. Intercepts are not penalized.
  void fit(const LabelledChunks& chunks, double cost, std::size_t most_steps);
  [[nodiscard]] double loss(const LabelledChunks& chunks) const;
  // Rows x classes. Thread-safe.
  [[nodiscard]] Matrix logits(const Indices& rows) const;

  Matrix weights;  // columns x classes, and the intercepts last

 private:
  // The standardized rows, with a last column of ones. Valid until this thread's next call.
  [[nodiscard]] const Matrix& standardized(const Indices& rows) const;
  // The sum of the losses' gradients, if that is wanted, and then the sum of the losses.
  [[nodiscard]] std::vector<double> sums_over(const LabelledChunks& chunks, bool with_gradient) const;

  const Matrix& features_;
  Reduction sum_over_ranks_;
  std::function<void()> between_chunks_;
  std::vector<float> means_, scales_;
};

// The memory that a regression takes on one rank.
double logistic_regression_bytes(double columns, double classes, double threads);

}  // namespace imk

#pragma once

#include "pipeline/arrays/exact_sum.hpp"
#include "pipeline/arrays/targets.hpp"

namespace imk {

// Some of a rank's rows, whose sums are taken in floating point.
struct LabelledChunk {
  Indices rows;
  Targets labels;
};
using LabelledChunks = std::vector<LabelledChunk>;

// On standardized columns, with a softmax over exclusive classes, and else a logistic function for each. Every rank
// gives its own rows. All but `logits` is collective, and the same on any ranks if the chunks are.
class LogisticRegression {
 public:
  // The columns' means and deviations are those of `training`. `between_chunks` may throw.
  LogisticRegression(const Matrix& features, const LabelledChunks& training, std::size_t classes,
                     Reduction sum_over_ranks, std::function<void()> between_chunks);

  // From the present weights w, it lowers |w|^2 / 2 + cost * (the rows' losses). The intercepts are free.
  void fit(const LabelledChunks& chunks, double cost, std::size_t most_steps);
  [[nodiscard]] double loss(const LabelledChunks& chunks) const;
  // For any thread: rows x classes.
  [[nodiscard]] Matrix logits(const Indices& rows) const;

  Matrix weights;  // columns x classes, and the intercepts last

 private:
  // The rows of each chunk, and a column of ones. It is valid until this thread's next call.
  [[nodiscard]] const Matrix& standardized(const Indices& rows) const;
  // The sum of the losses' gradients, if that is wanted, and then the sum of the losses.
  [[nodiscard]] std::vector<double> sums_over(const LabelledChunks& chunks, bool with_gradient) const;

  const Matrix& features_;
  Reduction sum_over_ranks_;
  std::function<void()> between_chunks_;
  std::vector<float> means_, scales_;
};

// What it takes on a rank with so many threads.
double logistic_regression_bytes(double columns, double classes, double threads);

}  // namespace imk

#pragma once

#include <array>

#include "pipeline/arrays/exact_sum.hpp"
#include "pipeline/arrays/targets.hpp"
#include "pipeline/svm/linear/rounded_rows.hpp"

namespace imk {

// This rank's part of the training data of linear SVMs. The rows may be partitioned over the ranks in any way.
struct LinearData {
  const RoundedRows& rows;  // this rank's
  const Indices& numbers;   // the global index of each of `rows`
  const Targets& labels;    // by global index
  float largest_step = 0;   // the largest quantization step on any rank
  Indices trained;          // the positions in `rows` to train on
  Reduction sum_over_ranks = one_rank;
};

// The dot products of the rows `some` with the rows of `weights`: some.size() x weights.rows.
Matrix linear_outputs(const RoundedRows& rows, const Indices& some, const Matrix& weights);

// For each of some classes, the rows inside its margin and the rows that may soon be. Other rows add nothing to the
// loss. A row's loss is half the square of its slack, 1 - y f(x), and grows only linearly beyond kLargestSlack.
//
// Sums over rows are in fixed point, so they do not depend on the partition. The methods that sum are collective.
// `open` lists the positions in `classes` that are still being solved, and row i of a matrix belongs to open[i].
class NearRows {
 public:
  static constexpr float kLargestSlack = 4;
  // A line search looks at these multiples of the step that it expects.
  static constexpr std::array<float, 8> kMultiples{1.0F / 64, 1.0F / 16, 0.25, 0.5, 1, 2, 4, 16};
  static constexpr double kBytesPerRowAndClass = 16;  // at most

  // Zero weights leave every row inside the margin. Then each class takes its positive rows and a sample of the rest.
  NearRows(const LinearData& data, const Indices& classes, const Matrix& weights);

  [[nodiscard]] bool has_all_inside() const { return has_all_inside_; }
  // The summed loss of each class, at the constructor's weights.
  [[nodiscard]] const std::vector<double>& losses() const { return losses_; }
  [[nodiscard]] Matrix loss_gradients(const Indices& open) const;
  // For each open class, the derivative of its loss at weights + t * step by t, at each t in kMultiples.
  std::vector<std::array<double, kMultiples.size()>> slopes_along(const Indices& open, const Matrix& steps);
  // Updates the slacks for a move by these multiples of the steps last given to `slopes_along`.
  void move(const Indices& open, const std::vector<float>& multiples);

 private:
  struct Near {
    std::uint32_t row = 0;
    bool positive = false;  // the row has the class
    float slack = 0;
    float gain = 0;  // by how much one whole step would lower the slack
  };
  // Calls `visit(i, rows)` on any thread, for each run of rows and each of the open classes.
  void for_each(const Indices& open, const std::function<void(std::size_t, std::vector<Near>&)>& visit) const;
  void take_first_rows(const Indices& classes);
  void take_nearest_rows(const Indices& classes, const Matrix& weights);
  void measure_losses();

  const LinearData& data_;
  std::vector<Range> runs_;                                   // of the trained rows
  mutable std::vector<std::vector<std::vector<Near>>> near_;  // by class and run
  double term_units_;  // fixed-point units in 1, for a sum with one term for each row
  bool has_all_inside_;
  std::vector<double> losses_;
};

}  // namespace imk

#pragma once

#include <array>

#include "pipeline/arrays/exact_sum.hpp"
#include "pipeline/arrays/targets.hpp"
#include "pipeline/svm/linear/rounded_rows.hpp"

namespace imk {

// What linear SVMs train on, as one rank sees it. Any rank may have any of the rows.
struct LinearData {
  const RoundedRows& rows;  // this rank's
  const Indices& numbers;   // of those, among the rows of all ranks
  const Targets& labels;    // by that number
  float largest_step = 0;   // on any rank
  Indices trained;          // those of this rank's rows that count
  Reduction sum_over_ranks = one_rank;
};

// The outputs of some rows x the rows of `weights`.
Matrix linear_outputs(const RoundedRows& rows, const Indices& some, const Matrix& weights);

// For each of some classes, the rows inside its margin and those that may soon be. The others add nothing to its loss.
// A row's loss is half the square of its slack, 1 - y f(x), and grows only linearly beyond kLargestSlack.
//
// Sums over the rows are whole numbers, so they do not depend on where the rows lie. All methods are collective but
// `move`, and row i of a matrix belongs to the i-th of the classes that are `open`.
class NearRows {
 public:
  static constexpr float kLargestSlack = 4;
  // A line search looks at these multiples of the step that it expects.
  static constexpr std::array<float, 8> kMultiples{1.0F / 64, 1.0F / 16, 0.25, 0.5, 1, 2, 4, 16};
  static constexpr double kBytesPerRowAndClass = 16;  // at most

  // For weights that are all 0, which leave every row inside the margin, it takes a class's own rows and some others.
  NearRows(const LinearData& data, const Indices& classes, const Matrix& weights);

  [[nodiscard]] bool has_all_inside() const { return has_all_inside_; }
  // Of each class, at those weights.
  [[nodiscard]] const std::vector<double>& losses() const { return losses_; }
  [[nodiscard]] Matrix loss_gradients(const Indices& open) const;
  // The slope of each loss at the multiples of its step, for a whole step.
  std::vector<std::array<double, kMultiples.size()>> slopes_along(const Indices& open, const Matrix& steps);
  // Takes these multiples of those steps.
  void move(const Indices& open, const std::vector<float>& multiples);

 private:
  struct Near {
    std::uint32_t row = 0;
    bool own = false;           // it has the class
    float slack = 0, gain = 0;  // of which the last step would take so much
  };
  // Calls `visit(i, rows)` on any thread, for each run of rows and each of the open classes.
  void for_each(const Indices& open, const std::function<void(std::size_t, std::vector<Near>&)>& visit) const;
  void take_first_rows(const Indices& classes);
  void take_nearest_rows(const Indices& classes, const Matrix& weights);
  void measure_losses();

  const LinearData& data_;
  std::vector<Range> runs_;                                   // of the trained rows
  mutable std::vector<std::vector<std::vector<Near>>> near_;  // by class and run
  double term_units_;                                         // in 1, for a sum with one term for each row
  bool has_all_inside_;
  std::vector<double> losses_;
};

}  // namespace imk

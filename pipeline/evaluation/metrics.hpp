#pragma once

#include <vector>

#include "pipeline/arrays/matrix.hpp"

namespace imk {

// Counts of (true class, predicted class). A rate whose denominator is 0 is 0.
class Confusion {
 public:
  explicit Confusion(std::size_t classes) : counts_(classes, Indices(classes)) {}

  void add(std::size_t label, std::size_t predicted) { ++counts_[label][predicted]; }
  [[nodiscard]] const std::vector<Indices>& counts() const { return counts_; }
  [[nodiscard]] std::size_t support(std::size_t label) const;
  [[nodiscard]] double precision(std::size_t label) const;
  [[nodiscard]] double recall(std::size_t label) const;
  [[nodiscard]] double accuracy() const;
  // These two average over the classes that have support.
  [[nodiscard]] double balanced_accuracy() const;
  [[nodiscard]] double macro_f1() const;

 private:
  template <class Rate>
  [[nodiscard]] double mean_over_classes(const Rate& rate) const;

  std::vector<Indices> counts_;
};

// These judge one class's SVM, whose decision values are column `label`. The error rate is the paper's: a wrong sign.
double error_rate(const Matrix& decisions, const std::vector<int>& labels, std::size_t label);
double average_precision(const Matrix& decisions, const std::vector<int>& labels, std::size_t label);

struct MeanAndDeviation {
  double mean = 0, deviation = 0;  // the sample standard deviation; 0 for one value
};
MeanAndDeviation mean_and_deviation(const std::vector<double>& values);

}  // namespace imk

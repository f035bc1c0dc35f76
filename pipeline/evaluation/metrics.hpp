#pragma once

#include <functional>
#include <map>
#include <vector>

#include "pipeline/arrays/targets.hpp"

namespace imk {

// Beyond so many classes, no table lists every image's probabilities.
constexpr std::size_t kMostListedClasses = 200;

// Counts of (true class, predicted class). A rate whose denominator is 0 is 0.
class Confusion {
 public:
  explicit Confusion(std::size_t classes) : counts_(classes), supports_(classes), predictions_(classes) {}

  void add(std::size_t label, std::size_t predicted, std::size_t times = 1);
  // For several labels: each missed class counts as confused with each wrongly predicted class.
  void add(Labels labels, Labels predicted, std::size_t times = 1);
  [[nodiscard]] std::size_t classes() const { return counts_.size(); }
  [[nodiscard]] std::size_t count(std::size_t label, std::size_t predicted) const;
  // The counts of one true class, for every predicted one.
  [[nodiscard]] Indices row(std::size_t label) const;
  [[nodiscard]] std::size_t support(std::size_t label) const { return supports_[label]; }
  [[nodiscard]] double precision(std::size_t label) const;
  [[nodiscard]] double recall(std::size_t label) const;
  // The fraction of images whose classes are exactly right.
  [[nodiscard]] double accuracy() const;
  // These two average over the classes that have support.
  [[nodiscard]] double balanced_accuracy() const;
  [[nodiscard]] double macro_f1() const;

 private:
  template <class Rate>
  [[nodiscard]] double mean_over_classes(const Rate& rate) const;

  std::vector<std::map<std::size_t, std::size_t>> counts_;  // sparse, since with many classes most counts are 0
  Indices supports_, predictions_;
  std::size_t images_ = 0, right_ = 0;
};

// These judge the SVM of class `label` by its value for each image. The error rate is the paper's: a wrong sign.
double error_rate(std::span<const float> decisions, const Targets& labels, std::size_t label);
double average_precision(std::span<const float> decisions, const Targets& labels, std::size_t label);
// Over the classes that occur. `decisions_of` gives a class's value for each image.
double mean_average_precision(const std::function<std::vector<float>(std::size_t label)>& decisions_of,
                              const Targets& labels);

struct MeanAndDeviation {
  double mean = 0, deviation = 0;  // the sample standard deviation; 0 for one value
};
MeanAndDeviation mean_and_deviation(const std::vector<double>& values);

}  // namespace imk

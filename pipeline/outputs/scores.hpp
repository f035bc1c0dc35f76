// The figures of a classifier on labelled images, which may lie on any ranks. Every interval respects the images'
// units. All functions are collective, and no result depends on how the images were spread.
#pragma once

#include <cmath>

#include "io/text/json.hpp"
#include "mpi/communicator/communicator.hpp"
#include "pipeline/evaluation/ranking.hpp"
#include "pipeline/evaluation/uncertainty.hpp"
#include "pipeline/svm/calibration/operating_point.hpp"

namespace imk {

struct ScoredImage {
  std::uint64_t unit = 0;
  int fold = 0;                        // the model that scored it
  bool is_learnable = true;            // that model's training images had each of its classes
  std::vector<int> labels, predicted;  // ascending
  std::vector<float> probabilities;    // of every class

  // As one of two classes: 1 for positive, and 0 for any other.
  [[nodiscard]] ScoredImage flagged(const OperatingPoint& point, double score) const;
  [[nodiscard]] bool right() const { return labels == predicted; }
  static auto fields(auto& self) {
    return std::tie(self.unit, self.fold, self.is_learnable, self.labels, self.predicted, self.probabilities);
  }
};

using ScoredImages = std::vector<const ScoredImage*>;

template <class Row, class Part = std::identity>
ScoredImages scored_parts(const std::vector<Row>& rows, const Part& part = {}) {
  ScoredImages images;
  images.reserve(rows.size());
  for (const Row& row : rows) images.push_back(&std::invoke(part, row));
  return images;
}

// It is NaN where the images cannot tell.
struct Estimate {
  double value = NAN;
  Interval interval;

  // As NAME and NAME_interval.
  void add_to(io::Json& object, const std::string& name) const;
};

// Of one class against the rest.
struct ClassScores {
  std::size_t support = 0, units = 0, other_units = 0;
  Estimate recall, specificity, auc;
  std::vector<CurvePoint> curve;  // at even steps of recall

  // Its entry among the `classes` of results.json.
  [[nodiscard]] io::Json as_class(const std::string& name) const;
  // As `sensitivity`, `specificity` and `auc`.
  void add_as_flagging(io::Json& object) const;

  static auto fields(auto& self) {
    return std::tie(self.support, self.units, self.other_units, self.recall, self.specificity, self.auc, self.curve);
  }
};

// The answers that were given with about one probability.
struct ConfidenceBin {
  std::size_t count = 0;
  double probability = 0, share_right = 0;
};

// Only the first rank has all of them.
struct Scores {
  std::size_t images = 0, units = 0;
  Estimate accuracy;
  Estimate balanced_accuracy, auc;  // means over the classes that have them
  std::vector<ClassScores> classes;
  std::vector<double> auc_pulls;  // of this rank's share of the units, on the sum of the classes' AUCs

  // Its three estimates.
  void add_to(io::Json& object) const;
};
// An AUC compares the learnable images within each fold.
Scores scores_of(mpi::Communicator& world, const ScoredImages& own, std::size_t classes);
// For the first rank: the AUC of `first` less that of `second`, which scored the same images.
Estimate auc_difference(mpi::Communicator& world, const Scores& first, const Scores& second);

// The bins of a tenth that are not empty. An answer is an image's likeliest class, or unless the classes are exclusive,
// each of its classes.
std::vector<ConfidenceBin> confidence_bins(mpi::Communicator& world, const ScoredImages& own, bool exclusive);
// The mean gap between the probability and the share that is right. It is not collective.
double calibration_error(const std::vector<ConfidenceBin>& bins);

GroupSums sums_by_unit(mpi::Communicator& world, std::vector<GroupValue> own);
// Of values that are 0 or 1. It is not collective.
Estimate rate_of(const GroupSums& sums);

}  // namespace imk

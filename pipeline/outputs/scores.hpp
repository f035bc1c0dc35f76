// The metrics of a classifier on labelled images, which are distributed over the ranks. A unit is a set of images that
// may fail together, such as one patient's images or near-copies, and the 95% intervals treat units as the independent
// samples. Functions that take a communicator are collective, and no result depends on which rank holds which image.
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
  int fold = 0;                        // whose model scored the image
  bool is_learnable = true;            // that fold's training images had each of the image's classes
  std::vector<int> labels, predicted;  // ascending
  std::vector<float> probabilities;    // of every class

  // The same image in a two-class problem: 1 for the positive classes, and 0 for all others.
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

// A metric with its 95% interval. The value is NaN if the images do not define the metric.
struct Estimate {
  double value = NAN;
  Interval interval;

  // Adds the fields NAME and NAME_interval.
  void add_to(io::Json& object, const std::string& name) const;
};

// The metrics of one class against the rest.
struct ClassScores {
  std::size_t support = 0, units = 0, other_units = 0;  // the class's images; units with such images, and with others
  Estimate recall, specificity, auc;
  std::vector<CurvePoint> curve;  // at even steps of recall

  // The class's entry among the `classes` of results.json.
  [[nodiscard]] io::Json as_class(const std::string& name) const;
  // Adds the fields `sensitivity`, `specificity` and `auc`.
  void add_as_flagging(io::Json& object) const;

  static auto fields(auto& self) {
    return std::tie(self.support, self.units, self.other_units, self.recall, self.specificity, self.auc, self.curve);
  }
};

// The predictions whose probability falls in one tenth of the range from 0 to 1.
struct ConfidenceBin {
  std::size_t count = 0;
  double probability = 0, share_right = 0;
};

// Only the root has `classes`, `balanced_accuracy` and `auc`.
struct Scores {
  std::size_t images = 0, units = 0;
  Estimate accuracy;
  Estimate balanced_accuracy, auc;  // means over the classes for which they are defined
  std::vector<ClassScores> classes;
  std::vector<double> auc_influences;  // on the sum of the classes' AUCs, for this rank's block of the units

  // Adds the fields `accuracy`, `balanced_accuracy` and `auc`.
  void add_to(io::Json& object) const;
};
// An AUC compares the learnable images within each fold.
Scores scores_of(mpi::Communicator& world, const ScoredImages& local, std::size_t classes);
// Gives the root the scores of the positive class. The images come from ScoredImage::flagged.
ClassScores flagging_scores_of(mpi::Communicator& world, const std::vector<ScoredImage>& flagged);
// Gives the root the AUC of `first` minus the AUC of `second`. Both must have scored the same images.
Estimate auc_difference(mpi::Communicator& world, const Scores& first, const Scores& second);

// Gives the root the bins that are not empty. If classes are exclusive, an image counts once, with the probability of
// its predicted class. Otherwise it counts once for every class.
std::vector<ConfidenceBin> confidence_bins(mpi::Communicator& world, const ScoredImages& local, bool exclusive);
// The expected calibration error: the mean gap between the probability and the fraction that is right.
double calibration_error(const std::vector<ConfidenceBin>& bins);

GroupSums sums_by_unit(mpi::Communicator& world, std::vector<GroupValue> local);
// The mean of values that are 0 or 1.
Estimate rate_of(const GroupSums& sums);

}  // namespace imk

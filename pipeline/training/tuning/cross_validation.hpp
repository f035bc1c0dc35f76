#pragma once

#include "pipeline/svm/calibration/rescaling.hpp"
#include "pipeline/training/kernel_sources.hpp"
#include "pipeline/training/tuning/inner_svms.hpp"
#include "pipeline/training/tuning/weighting.hpp"

namespace imk {

void describe(io::Like<Tuning> auto& record, const auto& member) {
  member("weights", record.weights);
  member("sigma", record.sigma);
  member("cost", record.cost);
  member("distances", record.distances);
  member("scores", record.scores);
  member("calibration", record.calibration);
  member("images", record.images);
  member("likelihoods", record.likelihoods);
}

// What tuning would have chosen without the images of one inner fold.
struct NestedChoice {
  std::vector<double> weights;
  double sigma_ratio = 1;  // this choice's sigma, divided by the sigma that all folds chose
  double cost = 0;
  double tuned_cost = 0;  // the cost that all folds chose
  Rescaling rescaling;    // on the root: maps this choice's decision values to those of all folds' choice

  static auto fields(auto& self) { return std::tie(self.weights, self.sigma_ratio, self.cost, self.tuned_cost); }
};

struct NestedTuning {
  // On the root, with --positive: the standard deviation of decision values grows as (training images)^spreading_power.
  double spreading_power = 0;
  std::vector<NestedChoice> choices;  // for each inner fold
  Matrix values;  // on the root: tuning sample x classes; rescaled values under the choice without each image's fold
};

// Held-out decision values of a fit's tuning sample, at every point of the grid of sigmas and costs. The constructor
// and all methods are collective.
class CrossValidation {
 public:
  // Each image of the tuning sample is held out in one inner fold. The `outside` images, which are a sweep's test
  // images, get their values from SVMs that train on the whole sample.
  CrossValidation(const FitContext& fit, KernelSources& kernels, const Indices& outside = {});

  // Learns the kernel weights, solves the inner folds, and chooses the best grid point.
  Tuning tune();
  // Replaces `tune` in an update: solves the inner folds on a grid around the earlier model's choice.
  void adopt(const Tuning& earlier);

  // Call these two after `tune` or `adopt`.
  // Repeats the choice without each inner fold, and computes that fold's decision values under the new choice.
  NestedTuning without_each_fold();
  // For each grid point, the error rate of each class's SVM on the `outside` images.
  [[nodiscard]] std::vector<std::vector<double>> outside_errors() const;

 private:
  // The Gram matrices that the grid needs for the feature types in use.
  struct Layers {
    KernelTerms terms;
    std::vector<Indices> of_folds;  // for each inner fold, the position in `terms` of each feature type in use
  };

  [[nodiscard]] const Indices& sample() const { return fit_.tuning_sample.images; }
  std::vector<double> matched_distances(KernelSource& source) const;
  void drop_useless_types(KernelSource& source, const std::vector<double>& distances);
  // Solves the inner folds of the next center set's classes.
  void add_center_set(const std::vector<double>& distances);
  Tuning choose();

  [[nodiscard]] Layers layers_of(const Encoder& encoder, const std::vector<double>& distances) const;
  [[nodiscard]] io::Key key_for(const KernelSource& source, const Layers& layers) const;
  // Learns, for each task, the weights of the feature types in use, on the positions `chosen` of the sample. With
  // `only_chosen`, the Gram matrices cover only those images, and otherwise all of `images_`.
  [[nodiscard]] std::vector<std::vector<double>> weights_on(const Indices& chosen, bool only_chosen,
                                                            KernelSource& source, const Layers& layers,
                                                            const std::vector<WeightingTask>& tasks) const;
  // One weighting task for each sigma of the grid.
  [[nodiscard]] std::vector<WeightingTask> at_each_sigma() const;
  // Adds a weight of 0 for each feature type that is not in use.
  [[nodiscard]] std::vector<double> for_all_types(const std::vector<double>& weights) const;
  // The score of each grid point on some rows of the sample. With `by_loss`, a score is the geometric mean of the
  // probabilities of the rows' labels.
  [[nodiscard]] std::vector<double> scores_on(const Indices& rows, bool by_loss) const;
  [[nodiscard]] GridPoint best_point(const std::vector<double>& scores) const;

  // The functions below are in nested_tuning.cpp.
  // The positions in the sample of an inner fold's images or, if `inside` is false, of all other images.
  [[nodiscard]] Indices rows_of_fold(int fold, bool inside) const;
  // Gathers on the root the decision values that one inner fold has at a grid point.
  [[nodiscard]] Matrix values_of_fold(int fold, GridPoint point) const;
  // Computes those values anew, with other weights or with other `folds` of the images. Empty if a class has no hard
  // margin.
  [[nodiscard]] std::optional<Matrix> solve_fold_again(const std::vector<int>& folds, int fold, GridPoint point,
                                                       const std::vector<double>& weights) const;
  [[nodiscard]] double measure_spreading() const;

  const FitContext& fit_;
  KernelSources& kernels_;
  Grid grid_;
  Indices images_;  // the tuning sample, its other views, and then the outside images
  Targets sample_labels_;
  std::vector<int> folds_;                      // of each of `images_`; an outside image has kNoInnerFold
  Indices types_;                               // the feature types in use
  std::vector<std::vector<double>> weights_;    // of the types in use, for each sigma; from the first center set
  std::vector<std::vector<double>> distances_;  // as in a Tuning, for the center sets that have been added
  GridDecisions decisions_;
  GridPoint chosen_;
};

// The score that tuning maximizes: accuracy, balanced accuracy or, with --multi-label, mean average precision. Only the
// first `labels.size()` rows of `values` are scored.
double held_out_score(const Matrix& values, const Targets& labels, bool balanced);

}  // namespace imk

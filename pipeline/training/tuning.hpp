#pragma once

#include "pipeline/model/model.hpp"
#include "pipeline/training/grid.hpp"
#include "pipeline/training/grid_decisions.hpp"
#include "pipeline/training/solver.hpp"

namespace imk {

struct Tuning {
  std::size_t weighting = 0;  // a stored record may have the scores of several grids, of which this one won
  std::vector<double> weights;
  double sigma = 0, cost = 0;
  std::vector<std::vector<double>> distances;  // between matched descriptors, by center set and feature type
  std::vector<double> scores;                  // of each grid point over the inner folds; empty if none was needed
  Calibration calibration;
  Familiarity familiarity;
  OperatingPoint operating_point;  // for the classes that were positive when it was made
  std::size_t images = 0;          // that it was made on

  // One for each feature type that has weight.
  [[nodiscard]] KernelTerms terms(std::size_t set) const;
};

void describe(io::Like<Tuning> auto& record, const auto& member) {
  member("weighting", record.weighting);
  member("weights", record.weights);
  member("sigma", record.sigma);
  member("cost", record.cost);
  member("distances", record.distances);
  member("scores", record.scores);
  member("calibration", record.calibration);
  member("images", record.images);
  member("familiarity", record.familiarity, io::Since{3});
  member("operating_point", record.operating_point, io::Since{4});
}

// The training images that tuning sees.
struct TuningSample {
  Indices images;
  std::vector<std::uint64_t> units;  // of those; images that share one stay in one inner fold

  // The inner fold of each.
  [[nodiscard]] std::vector<int> folds(const Workspace& workspace, std::uint64_t seed) const;
};

// Held-out decision values at every grid point. The constructor and all methods are collective.
class CrossValidation {
 public:
  // Each image of `sample` is held out in one of the inner folds. Each of `outside` is judged by SVMs trained on the
  // whole sample.
  CrossValidation(const Workspace& workspace, const Options& options, const Plan& plan, const TuningSample& sample,
                  const Indices& outside);

  // Adds the classes of one center set. The source's first vocabularies are the fit's own. Where a feature type has
  // further ones, each inner fold in turn is judged by one of those.
  void add(BlockSource& source, const Indices& classes, const std::vector<double>& distances);
  // Fills in the best grid point by the inner folds, the scores, and what its held-out values say.
  // With `lean_narrow`, the next narrower sigma wins if it is within a standard error of the best.
  void choose(Tuning& tuning, bool lean_narrow) const;
  // For each grid point, the error rate of each class's SVM on the `outside` images.
  [[nodiscard]] std::vector<std::vector<double>> outside_errors() const;

 private:
  // The grid's layers for the types in use, and for each fold the number of each such type's term among them.
  struct Layers {
    KernelTerms terms;
    std::vector<Indices> of_folds;
  };

  [[nodiscard]] Layers layers_of(const Encoder& encoder, const std::vector<double>& distances) const;
  // Its sigma and cost.
  [[nodiscard]] std::array<std::size_t, 2> best_point(const std::vector<double>& scores, bool lean_narrow) const;
  // Collective. At each point of the grid, the geometric mean of the probabilities of the held-out labels.
  [[nodiscard]] std::vector<double> likelihoods() const;
  // For each sigma, the weights of the types in use. `chosen` are positions in the sample, and with `alone` no other
  // image's kernel values are computed.
  [[nodiscard]] std::vector<std::vector<double>> weights_on(const Indices& chosen, bool alone, BlockSource& source,
                                                            const Layers& layers) const;
  void drop_useless_types(BlockSource& source, const std::vector<double>& distances);
  [[nodiscard]] Indices sample() const { return {images_.data(), images_.data() + sample_labels_.size()}; }
  [[nodiscard]] io::Key key_for(const BlockSource& source, const Layers& layers) const;

  const Workspace& workspace_;
  const Options& options_;
  const Plan& plan_;
  Grid grid_;
  Indices images_;  // the sample, then the outside
  Targets sample_labels_;
  std::vector<int> folds_;                    // of all images, as InnerSvms has them
  Indices types_;                             // the feature types in use
  std::vector<std::vector<double>> weights_;  // of those, for each sigma, on the first center set
  GridDecisions decisions_;
};

// What tuning goes by: the accuracy, balanced if so, or for several labels the mean average precision. The first rows
// of `values` are those of `labels`.
double held_out_score(const Matrix& values, const Targets& labels, bool balanced);

// Whether inner folds have a say in any label.
bool inner_folds_decide(const Options& options, std::size_t features);
// The model, the report and a threshold need them for calibration, even where they have not.
bool needs_inner_folds(const Options& options, std::size_t features);

[[noreturn]] void refuse_hard_margin(const std::string& class_name);

}  // namespace imk

#pragma once

#include "pipeline/model/model.hpp"
#include "pipeline/svm/rescaling.hpp"
#include "pipeline/training/grid.hpp"
#include "pipeline/training/grid_decisions.hpp"
#include "pipeline/training/solver.hpp"
#include "pipeline/training/weighting.hpp"

namespace imk {

struct Tuning {
  std::size_t weighting = 0;  // a stored record may have the scores of several grids, of which this one won
  std::vector<double> weights;
  double sigma = 0, cost = 0;
  std::vector<std::vector<double>> distances;  // between matched descriptors, by center set and feature type
  std::vector<double> scores;                  // of each grid point over the inner folds
  std::vector<double> likelihoods;             // likewise, if they chose the point
  Calibration calibration;  // its rule from decision values to labels; a Confidence has the probabilities
  std::size_t images = 0;   // that it was made on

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
  member("likelihoods", record.likelihoods, io::Since{5});
}

// What tuning would have chosen without the images of one inner fold.
struct BlindChoice {
  std::vector<double> weights;
  double sigma_ratio = 1;  // to the fit's own sigma
  double cost = 0, own_cost = 0;
  Rescaling rescaling;  // to the fit's own choice; on the first rank

  static auto fields(auto& self) { return std::tie(self.weights, self.sigma_ratio, self.cost, self.own_cost); }
};

struct BlindTuning {
  // For a threshold, and on the first rank: decision values spread out as this power of the training images.
  double spreading_power = 0;
  std::vector<BlindChoice> choices;  // for each inner fold
  Matrix values;  // on the first rank: the sample x classes, each image under its fold's choice, rescaled
};

void describe(io::Like<BlindChoice> auto& record, const auto& member) {
  member("weights", record.weights);
  member("sigma_ratio", record.sigma_ratio);
  member("cost", record.cost);
  member("own_cost", record.own_cost);
  member("factor", record.rescaling.factor);
  member("offsets", record.rescaling.offsets);
}

void describe(io::Like<BlindTuning> auto& record, const auto& member) {
  member("spreading_power", record.spreading_power);
  member("choices", record.choices);
  member("values", record.values);
}

// The training images that tuning sees.
struct TuningSample {
  Indices images;
  std::vector<std::uint64_t> units;  // of those; images that share one stay in one inner fold

  // The inner fold of each.
  [[nodiscard]] std::vector<int> folds(const Workspace& workspace, std::uint64_t seed) const;
};

// The inner fold of any training image, by its unit: the one that it has in tuning, or else a random one.
class InnerFolds {
 public:
  InnerFolds(const Workspace& workspace, const TuningSample& sample, std::uint64_t seed);
  [[nodiscard]] int of_unit(std::uint64_t unit) const;

 private:
  std::map<std::uint64_t, int> tuned_;
  std::uint64_t seed_;
};

// Held-out decision values at every grid point. The constructor and all methods are collective.
class CrossValidation {
 public:
  // Each image of `sample` is held out in one of the inner folds. Each of `outside` is judged by SVMs trained on the
  // whole sample.
  CrossValidation(const Workspace& workspace, const Options& options, const Plan& plan, const TuningSample& sample,
                  const Indices& outside);

  // Gives the source of a center set. Its first vocabularies are the fit's own. Where a feature type has further ones,
  // each inner fold in turn is judged by one of those.
  using SourceOfSet = std::function<BlockSource&(std::size_t set)>;
  // Adds the classes of one center set, from such a source.
  void add(BlockSource& source, const Indices& classes, const std::vector<double>& distances);
  // Fills in the best grid point by the inner folds, the scores, and the rule that its held-out values give.
  // With `lean_narrow`, the next narrower sigma wins if it is within a standard error of the best.
  void choose(Tuning& tuning, bool lean_narrow);
  // In the place of those two, for an update: lays the grid around an earlier model's choice, and adds every set.
  void adopt(const Tuning& earlier, const SourceOfSet& source_of, const std::vector<Indices>& classes_of_sets);
  // After either: makes the choice again without each inner fold, and judges that fold by it.
  BlindTuning without_each_fold(const SourceOfSet& source_of, bool lean_narrow);
  // For each grid point, the error rate of each class's SVM on the `outside` images.
  [[nodiscard]] std::vector<std::vector<double>> outside_errors() const;

 private:
  // The grid's layers for the types in use, and for each fold the number of each such type's term among them.
  struct Layers {
    KernelTerms terms;
    std::vector<Indices> of_folds;
  };

  struct AddedSet {
    Indices classes;
    std::vector<double> distances;
  };

  [[nodiscard]] Layers layers_of(const Encoder& encoder, const std::vector<double>& distances) const;
  [[nodiscard]] GridPoint best_point(const std::vector<double>& scores, bool lean_narrow) const;
  // At each point of the grid, on some rows of the sample: the score; or `by_loss`, the geometric mean of the
  // probabilities of their labels.
  [[nodiscard]] std::vector<double> scores_on(const Indices& rows, bool by_loss) const;
  // The weights of the types in use, for each of the `tasks`. `chosen` are positions in the sample, and with `alone` no
  // other image's kernel values are computed.
  [[nodiscard]] std::vector<std::vector<double>> weights_on(const Indices& chosen, bool alone, BlockSource& source,
                                                            const Layers& layers,
                                                            const std::vector<WeightingTask>& tasks) const;
  [[nodiscard]] std::vector<WeightingTask> at_each_sigma() const;
  // For all feature types, from those of the types in use.
  [[nodiscard]] std::vector<double> for_all_types(const std::vector<double>& weights) const;
  // The positions in the sample of the images of an inner fold; or with `inside` false, of the others.
  [[nodiscard]] Indices rows_of_fold(int fold, bool inside) const;
  // For the first rank: the images of one inner fold x classes, from SVMs on those whose `folds` are inner ones too.
  // Nothing if a class has no hard margin.
  [[nodiscard]] std::optional<Matrix> judged_again(const SourceOfSet& source_of, const std::vector<int>& folds,
                                                   int fold, GridPoint point, const std::vector<double>& weights) const;
  [[nodiscard]] Matrix values_of_fold(int fold, GridPoint point) const;
  [[nodiscard]] double measure_spreading(const SourceOfSet& source_of) const;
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
  std::vector<AddedSet> sets_;
  GridPoint chosen_;
};

// What tuning goes by: the accuracy, balanced if so, or for several labels the mean average precision. The first rows
// of `values` are those of `labels`.
double held_out_score(const Matrix& values, const Targets& labels, bool balanced);

[[noreturn]] void refuse_hard_margin(const std::string& class_name);

}  // namespace imk

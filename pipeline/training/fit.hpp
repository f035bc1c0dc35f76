#pragma once

#include "pipeline/runtime/row_router.hpp"
#include "pipeline/training/center_search.hpp"
#include "pipeline/training/clustering.hpp"
#include "pipeline/training/confidence.hpp"
#include "pipeline/training/inner_svms.hpp"
#include "pipeline/training/solver.hpp"
#include "pipeline/training/update.hpp"

namespace imk {

// Everything that is learned from one set of training images: a fold's, or the final model's. Each step is collective.
// It loads its result if one is stored under the key of all that it depends on, and otherwise runs the steps it needs.
class Fit {
 public:
  // Without a fold to hold out, it trains on all images.
  Fit(const Workspace& workspace, Options options, Plan plan, std::optional<std::size_t> fold, std::string name);

  // Before any other step. Takes the centers and the tuning from a model, and starts from its solution.
  void inherit(const Inheritance& earlier);

  const std::vector<CenterSet>& centers();
  const Tuning& tuning();
  // Whether its own tuning is stored.
  bool is_tuned();
  // Whether its solver gives held-out values of its own, which are on another scale than tuning's.
  bool solver_holds_out();
  // Its probabilities, its familiarity and its threshold, which are all fitted to `held_out_values`.
  const Confidence& confidence();
  // For the first rank. Not collective once the machines are known.
  Lineage lineage();
  // Stores the Gram blocks that `machines` will need, for a later job.
  void store_blocks();
  // One for each center set. They are empty but on the first rank.
  const std::vector<Solution>& machines();
  // On the first rank, once `machines` has been called: whether no solver stopped at a cap, the cost that
  // they were solved at, and the number of each class's support vectors.
  [[nodiscard]] double cost() const { return cost_; }
  [[nodiscard]] bool converged() const { return converged_; }
  [[nodiscard]] const Indices& support_counts() const { return support_counts_; }
  // Test images x classes, of which each rank has an even share.
  const SpreadRows& decisions();

  // The same two steps for one inner fold of the tuning sample, under another plan, with nothing stored.
  SpreadRows decide_inner_fold(std::size_t inner_fold, const Plan& plan, Images train, Images test);
  // Frees the items, the machines and the lists of images. With `finished`, deletes the checkpoints too.
  void release(bool finished);
  void release_images() { train_.reset(); }

  [[nodiscard]] const Workspace& workspace() const { return workspace_; }
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }
  // Collective at its first call, and valid until `release`.
  [[nodiscard]] Images train() const;
  [[nodiscard]] std::size_t train_size() const { return workspace_.dataset.size() - test().size(); }
  [[nodiscard]] Images test() const { return fold_ ? workspace_.dataset.fold(*fold_) : Images(); }
  [[nodiscard]] Indices classes_of(std::size_t set) const;
  // Valid until a call for another set.
  BlockSource& source(std::size_t set);

  // A stratified part of `images`.
  [[nodiscard]] Indices sample_of(Images images, std::size_t size) const;
  const TuningSample& tuning_sample();
  // Tunes, with the inner folds of `validation`. Nothing is stored.
  Tuning tune(CrossValidation& validation);
  io::Key tuning_key();
  io::Key decisions_key();

 private:
  Journal& journal();
  [[nodiscard]] io::Key center_key(std::size_t set) const;
  SearchedCenters searched_centers(const Indices& features);
  // The centers of a source are named by `key`. It is valid until a call for another key.
  BlockSource& source_for(const io::Key& key, const std::function<Encoder()>& make_encoder);
  // With the centers that each inner fold had no say in, where there are such.
  BlockSource& source_for_tuning(std::size_t set);
  void search_blind_centers();
  std::vector<Solution> solve(const Plan& plan, Images images);
  SpreadRows decide(Images images, Images train, const std::vector<Solution>& solutions);
  std::vector<double> matched_distances(BlockSource& blocks);
  TunedKernel kernel(std::size_t set, std::size_t images);
  TrainingRows rows(std::size_t set, Images images);
  Solution solve(std::size_t set, Images images, const SvmProblem& problem);
  [[nodiscard]] bool cost_is_open() const;
  // These are for the confidence.
  HeldOutValues held_out_values();
  // Those of `images` that are kept from the centers and from an approximate solver's first solves. A small fit has
  // none.
  Indices spare_part(Images images);
  Indices untuned_among(const Indices& part);
  [[nodiscard]] bool is_positive(std::size_t image) const;
  [[nodiscard]] bool tuning_sees_all();
  bool needs_inner_folds(const Indices& judged);
  bool needs_blind_tuning();
  // It runs the inner folds, unless they are given.
  BlindTuning blind_tuning(CrossValidation* validation);
  Matrix values_of_spare_part(const Indices& part);
  Matrix values_in_inner_fold(const Indices& fold_images, int fold, const BlindChoice& choice, const Indices& judged);
  // On the first rank: `judged` x all classes, from SVMs on the rows that `rows_of_set` gives.
  Matrix values_from(const Tuning& tuned, const std::function<Indices(std::size_t set)>& rows_of_set,
                     const Indices& judged);
  void set_threshold(OperatingPoint& point) const;
  [[nodiscard]] bool is_stored(const std::string& kind, const io::Key& key) const;
  void review_machines();
  io::Key solution_key();

  const Workspace& workspace_;
  Options options_;
  Plan plan_;
  std::optional<std::size_t> fold_;
  mutable std::optional<Shared<std::size_t>> train_;
  std::string name_;
  io::Key key_;           // of the training images, their features and the cluster options
  io::Key labelled_key_;  // and of their labels and the selection options
  std::size_t sets_;
  Indices positive_;  // classes

  std::optional<Update> update_;
  std::optional<Confidence> unchanged_confidence_;  // of the model, if its update changes nothing
  std::vector<CenterSet> centers_;
  SearchedCenters searched_;               // an update has its model's choosers, and searches only for calibration
  std::size_t judged_fold_ = kInnerFolds;  // if it is an inner fold, `source` has the centers that it had no say in
  TuningSample tuning_sample_;
  std::optional<Tuning> tuning_;
  std::optional<Confidence> confidence_;
  std::optional<io::Key> solution_key_;
  bool solved_by_earlier_revision_ = false;
  std::vector<Solution> machines_;
  double cost_ = 0;
  bool converged_ = true;
  Indices support_counts_;
  std::optional<SpreadRows> decisions_;
  std::unique_ptr<Journal> journal_;
  std::unique_ptr<BlockSource> source_;
  io::Key source_key_;
};

}  // namespace imk

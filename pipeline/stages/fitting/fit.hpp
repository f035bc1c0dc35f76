#pragma once

#include "pipeline/stages/fitting/clustering.hpp"
#include "pipeline/stages/fitting/solver.hpp"
#include "pipeline/stages/fitting/tuning.hpp"

namespace imk {

// Everything that is learned from one set of training images: a fold's, or the final model's. Each step is collective.
// It loads its result if one is stored under the key of all that it depends on, and otherwise runs the steps it needs.
class Fit {
 public:
  Fit(const Workspace& workspace, Options options, Plan plan, Partition partition, std::string name);

  const std::vector<CenterSet>& centers();
  const Tuning& tuning();
  // Stores the Gram blocks that `machines` will need, for a later job.
  void store_blocks();
  // One for each center set.
  const std::vector<Machines>& machines();
  // False if the solver stopped at a cap for one of them.
  bool converged();
  // Test images x classes.
  const Matrix& decisions();

  // Frees the memory that the ranks share. With `finished`, deletes the checkpoints too.
  void release(bool finished);

  [[nodiscard]] const Workspace& workspace() const { return workspace_; }
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const Partition& partition() const { return partition_; }
  [[nodiscard]] Indices classes_of(std::size_t set) const;
  // Valid until a call for another set.
  BlockSource& source(std::size_t set);

  // A stratified part of `images`.
  [[nodiscard]] Indices sample_of(const Indices& images, std::size_t size) const;
  [[nodiscard]] Indices tuning_sample() const { return sample_of(partition_.train, plan_.tune_sample); }
  // Tunes, with the inner folds of `validation` if there is one. Nothing is stored.
  Tuning tune(CrossValidation* validation);
  [[nodiscard]] io::Key tuning_key() const;

 private:
  Journal& journal();
  [[nodiscard]] io::Key center_key(std::size_t set) const;
  [[nodiscard]] io::Key labelled_key() const;
  SvmProblem problem(std::size_t set);
  io::Key solution_key();

  const Workspace& workspace_;
  Options options_;
  Plan plan_;
  Partition partition_;
  std::string name_;
  io::Key key_;  // of the training images, their features and the cluster options
  std::size_t sets_;

  std::vector<CenterSet> centers_;
  std::optional<Tuning> tuning_;
  std::vector<Machines> machines_;
  std::optional<Matrix> decisions_;
  std::unique_ptr<Journal> journal_;
  std::unique_ptr<BlockSource> source_;
  std::size_t source_set_ = 0;
};

}  // namespace imk

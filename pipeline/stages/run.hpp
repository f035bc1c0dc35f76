#pragma once

#include <deque>

#include "pipeline/options/config.hpp"
#include "pipeline/runtime/rollback.hpp"
#include "pipeline/stages/fitting/mistakes.hpp"
#include "pipeline/stages/outputs/timings.hpp"

namespace imk {

// How far a command takes a run. Each goal first does whatever it needs and finds missing.
enum class Goal { kExtract, kCluster, kGram, kEvaluate, kTrain, kReport, kEverything, kExport };

// Collective. Refuses whatever the options and the listing of the corpus show to be wrong, on any machine.
void check_command(mpi::World& world, Config config);

// What 'imk train --from' adds to a run.
struct UpdateRequest {
  io::Path model;
  Settings typed;  // the options of that command
  bool lists_again = true, may_drop_classes = false;
};

// A run folder, opened by one job. The constructor and the public methods are collective.
class Run {
 public:
  // Indexes the corpus, extracts its features, and settles the plan.
  Run(mpi::World& world, io::RunDirectory directory, Config config, Goal goal, ShardCheck check,
      std::optional<UpdateRequest> update = std::nullopt);

  // Does the rest of the goal's work, and prints its summary.
  void finish();
  // For kExport.
  Fit& fold(std::size_t number);

 private:
  void open_corpus();
  void extract(io::Entries entries, const Describer& describer);
  void make_fits();

  // For the first rank, which alone holds the entries.
  void claim_folder(const io::Entries& entries, const Describer& describer, bool afresh, bool listed);
  void check_before_extraction(const io::Entries& entries, const Describer& describer);
  void review_extraction(const ShardInventory& store, io::Entries& entries, Dataset& dataset);
  // One for each setting, the one that needs most first.
  [[nodiscard]] std::vector<Workload> workloads(const Describer& describer, const io::Entries& entries,
                                                const Dataset& dataset) const;
  void require_earlier_classes(const Dataset& dataset) const;
  void note_written(const std::vector<io::Path>& outputs, const char* name);
  void make_plan();

  // An update has the one setting of its model.
  [[nodiscard]] bool sweeps() const { return config_.sweep && !earlier_; }
  [[nodiscard]] Fit& final_fit() { return final_ ? *final_ : folds_[0]; }
  void prepare_fits();
  void evaluate(bool with_model);
  void protect_update();
  void train();
  void report();

  io::RunDirectory directory_;
  Config config_;
  Goal goal_;
  ShardCheck check_;
  std::optional<UpdateRequest> update_;
  std::optional<Inheritance> earlier_;
  std::vector<Options> settings_;  // several for a sweep
  io::Key method_;
  Job job_;
  std::unique_ptr<io::FolderLock> lock_;
  std::optional<Rollback> rollback_;  // on the first rank, until it has written an output
  NetworkFiles network_;              // on the first rank, for the model
  TimingFacts facts_;
  std::optional<Extracted> extracted_;
  Workspaces workspaces_;
  Plan plan_;
  io::Json sweep_details_;
  std::deque<Fit> folds_;
  std::vector<std::vector<Mistake>> mistakes_;  // of each fold, on the first rank
  std::optional<Fit> final_;                    // none under a split, whose one fold is the model
};

}  // namespace imk

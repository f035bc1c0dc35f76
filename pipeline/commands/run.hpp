#pragma once

#include "io/run_folder/output_guard.hpp"
#include "pipeline/ingest/corpus.hpp"
#include "pipeline/outputs/timings.hpp"
#include "pipeline/runtime/rollback.hpp"
#include "pipeline/training/solvers/solver.hpp"
#include "pipeline/training/update/earlier_model.hpp"

namespace imk {

// What 'imk train --from' adds to a run.
struct UpdateRequest {
  io::Path model;
  Settings typed;  // the options on that command line
  bool may_drop_classes = false;
  bool brings_bases = true;  // if not, the folder must have the model's bases already
};

// What a command asks of a run folder.
struct RunRequest {
  io::RunDirectory directory;
  Config config;
  ShardCheck check = ShardCheck::kHeads;
  std::optional<UpdateRequest> update;
  bool wants_model = false, wants_report = false;  // these override --no-model and --no-report
  bool needs_classes = true;  // if not, the labels of a corpus with --with-unlabelled need not make a classifier
};

// One job's work on a run folder. The steps are collective, and commands call them in the order of their declarations.
class Run {
 public:
  Run(mpi::World& world, RunRequest request);

  // A command opens the corpus in one of two ways. `list_corpus` lists it afresh, and writes nothing. `reopen_corpus`
  // reads the folder's index, and includes `claim_folder` and `check_listing`.
  void list_corpus();
  void reopen_corpus();
  // Locks the folder. From here on, a failure restores the folder's stored options.
  void claim_folder();
  // Refuses whatever the listing alone shows to be wrong, and measures the work.
  void check_listing();
  // Refuses options that cannot apply to this corpus, and warns of those that have no effect.
  void check_options() const;
  // Refuses a run that would not fit in memory. It may be called again once the plan is recorded.
  void require_memory() const;
  // Stores the options, so that later commands keep them.
  void save_options();
  // Tells the progress line which fits are to come, and whether extraction comes first.
  void estimate_remaining_steps(bool model_follows, bool extracts);
  // Hashes the corpus if it was listed, and extracts the features that no shard holds yet. `extract` then finalizes the
  // folds. `fill_shards` is for commands that train nothing, and `keeps` says which inputs' kinds they need.
  void extract();
  ShardInventory fill_shards(const ShardInventory::KeepsInput& keeps);
  // Records the plan in the folder, or adopts the plan that is recorded there for the same images and options.
  void record_plan();
  // Stores the timings, and prints the summary that `summary_of` makes.
  void finish(const std::function<std::string(const io::RunDirectory&)>& summary_of);

  // The root calls this when outputs are complete. From then on, a failure leaves the new options in force.
  void note_written(const std::vector<io::Path>& outputs, const char* name);
  void write_timings();

  [[nodiscard]] const io::RunDirectory& directory() const { return request_.directory; }
  [[nodiscard]] const Config& config() const { return request_.config; }
  // The files that no output may replace. config.toml and the model of an update are not among them, since they change
  // in place.
  [[nodiscard]] io::CommandInputs files_read() const;
  // An update never sweeps, since it keeps the setting of its model.
  [[nodiscard]] bool sweeps() const { return config().sweep && !earlier; }

  std::optional<EarlierModel> earlier;  // the model that is updated
  std::vector<Options> settings;        // several for a sweep
  Job job;
  Corpus corpus;
  std::vector<Workload> workloads;  // on the root: one for each setting, the most demanding first
  Plan plan;
  Workspaces workspaces;
  std::vector<std::string> warnings;  // about the corpus, for the report

 private:
  void open(Index index);
  void make_dataset_if_possible();
  std::vector<io::Shard> settle_describer();
  ShardInventory extract_shards(std::vector<io::Shard> surveyed, const ShardInventory::KeepsInput& keeps);
  void review_extraction(const ShardInventory& shards);
  [[noreturn]] void refuse_skipped(const std::string& excess) const;
  void require_classes() const;
  void measure_work();

  RunRequest request_;
  std::unique_ptr<io::FolderLock> lock_;
  std::optional<Rollback> rollback_;  // on the root, until it has written an output
  bool is_claimed_ = false, has_saved_options_ = false;
  io::Key method_;
  TimingFacts facts_;
};

}  // namespace imk

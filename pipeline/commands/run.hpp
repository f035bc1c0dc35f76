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
  Settings typed;  // the options of that command
  bool may_drop_classes = false;
};

// What a command asks of a run folder.
struct RunRequest {
  io::RunDirectory directory;
  Config config;
  ShardCheck check = ShardCheck::kHeads;
  std::optional<UpdateRequest> update;
  bool wants_model = false, wants_report = false;  // whatever --no-model and --no-report say
};

// One job's work on a run folder. The steps are collective, and commands take them in the order in which they stand.
class Run {
 public:
  Run(mpi::World& world, RunRequest request);

  // One of these two opens the corpus. The first lists it afresh, and writes nothing. The second takes the index of the
  // folder, and includes the next two steps.
  void list_corpus();
  void reopen_corpus();
  // Locks the folder. From here on, a failure puts the folder's options back.
  void claim_folder();
  // Refuses whatever the listing alone shows to be wrong, and measures the work.
  void check_listing();
  // Refuses options that cannot apply to this corpus, and warns of those that have no effect.
  void check_options() const;
  // Refuses a run that would not fit. It may be called again once the plan is recorded.
  void require_memory() const;
  // Stores the options, so that later commands keep them.
  void save_options();
  // Tells the progress line which fits are to come, and whether extraction comes first.
  void look_ahead(bool model_follows, bool extracts);
  // Hashes the corpus if it was listed, extracts the features that no shard holds yet, and settles the folds.
  void extract();
  // Records the plan in the folder, or takes the one that is recorded there for the same images and options.
  void record_plan();
  // Stores the timings, and prints the summary that `summary_of` makes.
  void finish(const std::function<std::string(const io::RunDirectory&)>& summary_of);

  // For the root, once outputs are whole. From then on, a failure leaves the new options in force.
  void note_written(const std::vector<io::Path>& outputs, const char* name);
  void write_timings();

  [[nodiscard]] const io::RunDirectory& directory() const { return request_.directory; }
  [[nodiscard]] const Config& config() const { return request_.config; }
  // The files that no output may replace. config.toml and the model of an update are not among them, since they change
  // in place.
  [[nodiscard]] io::CommandInputs files_read() const;
  // An update has the one setting of its model.
  [[nodiscard]] bool sweeps() const { return config().sweep && !earlier; }

  std::optional<EarlierModel> earlier;  // the model that is updated
  std::vector<Options> settings;        // several for a sweep
  Job job;
  Corpus corpus;
  std::vector<Workload> workloads;  // on the root: one for each setting, the one that needs most first
  Plan plan;
  Workspaces workspaces;
  std::vector<std::string> warnings;  // about the corpus, for the report

 private:
  void open(Index index);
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

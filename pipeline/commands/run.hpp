#pragma once

#include "io/output_guard.hpp"
#include "pipeline/options/config.hpp"
#include "pipeline/outputs/timings.hpp"
#include "pipeline/rows/index.hpp"
#include "pipeline/runtime/rollback.hpp"
#include "pipeline/training/inheritance.hpp"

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

// A run folder, in the hands of one job. Its steps are collective, and are called in the order in which they stand.
class Run {
 public:
  Run(mpi::World& world, RunRequest request);

  // One of these two. They lock the folder, and refuse whatever the listing alone shows to be wrong.
  void list_corpus();
  void reopen_corpus();
  // Refuses a run that would not fit. It may be called again once the plan is settled.
  void require_memory() const;
  // Stores the options, so that later commands keep them.
  void save_options();
  // Tells the progress line of the fits that are to come, and whether extraction comes first.
  void look_ahead(bool model_follows, bool extracts);
  // Hashes the corpus if it was listed, and extracts the features that no shard holds yet.
  void extract();
  void settle_plan();
  // Stores the timings, and prints the summary that `summary_of` makes.
  void finish(const std::function<std::string(const io::RunDirectory&)>& summary_of);

  // On the first rank, once outputs are whole. From then on, a failure leaves the new options in force.
  void note_written(const std::vector<io::Path>& outputs, const char* name);
  void write_timings();

  [[nodiscard]] const io::RunDirectory& directory() const { return request_.directory; }
  [[nodiscard]] const Config& config() const { return request_.config; }
  // Once the corpus is open. config.toml and the model of an update are not among them, since they change in place.
  [[nodiscard]] io::CommandInputs files_read() const;
  // On the first rank, once the corpus is open and before `save_options`: whether this command has brought neither
  // other labels nor another method.
  [[nodiscard]] bool is_as_stored() const;
  // An update has the one setting of its model.
  [[nodiscard]] bool sweeps() const { return config().sweep && !earlier; }

  std::optional<Inheritance> earlier;  // the model that is updated
  std::vector<Options> settings;       // several for a sweep
  Job job;
  NetworkFiles network;  // on the first rank, for the model
  Workspaces workspaces;
  Plan plan;
  std::vector<std::string> warnings;  // of the corpus, for the report

 private:
  void take_corpus(Index index);

  // The images or sets, and the examples: those again, or their bags.
  [[nodiscard]] const io::Entries& inputs() const { return index_.table.entries; }
  [[nodiscard]] io::Entries& entries() { return bags_ ? *bags_ : index_.table.entries; }
  void make_bags();
  void check_listing();
  [[noreturn]] void refuse_skipped(const std::string& excess) const;
  void review_extraction(const ShardInventory& shards);
  void find_copies(const ShardInventory& shards);
  void size_up(const Dataset& dataset);
  void require_earlier_classes(const Dataset& dataset) const;

  RunRequest request_;
  std::unique_ptr<io::FolderLock> lock_;
  std::optional<Rollback> rollback_;  // on the first rank, until it has written an output
  Index index_;
  std::optional<io::Entries> bags_;
  std::unique_ptr<Describer> describer_;
  io::Key method_;
  std::vector<Workload> workloads_;  // on the first rank: one for each setting, the one that needs most first
  TimingFacts facts_;
  Dataset dataset_;
};

// Collective. Refuses whatever the options and the listing of the corpus show to be wrong, on any machine.
void check_command(mpi::World& world, Config config);

}  // namespace imk

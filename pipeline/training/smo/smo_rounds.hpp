#pragma once

#include <optional>

#include "mpi/world/node_relay.hpp"
#include "pipeline/gram/kernel_columns.hpp"
#include "pipeline/gram/kernel_source.hpp"
#include "pipeline/svm/smo/smo_state.hpp"

namespace imk {

// The fold of a row that gets decision values, but that no problem trains on.
constexpr int kNeverTrained = -2;

// One class against the rest, under one kernel of a family, on all rows but those of the fold `held_out`.
struct BinaryProblem {
  std::size_t kernel = 0;
  int label = 0;
  int held_out = kNeverTrained;
};

// SVM problems on the same rows, which are partitioned over the ranks.
struct SvmBatch {
  KernelFamily family;
  std::vector<BinaryProblem> problems;
  std::vector<int> local_folds;  // the fold of each of this rank's rows
  std::vector<double> costs;     // ascending; an infinite one asks for a hard margin
  double rare_cost = 0;          // as in SideCosts
  std::vector<Svm> starts;       // initial coefficients for each problem; empty for a cold start
  io::Key key;                   // a hash of the members above, for checkpoints
  bool shrinks = false;          // whether to use shrinking; allowed only if every problem trains on all rows
};

// Problems are assigned round-robin to at most this many groups, whatever the number of ranks. Each group has one
// checkpoint, and one rank that solves its working sets.
constexpr std::size_t kMostProblemGroups = 256;

// The most shared memory that the rounds take on a node.
double smo_relay_bytes(double memory, double shared_memory);

// Batched SMO for some groups of a batch, whose problems advance in the same rounds. In a round,
//   1. every rank nominates violating rows to each problem's solving rank, which broadcasts a working set;
//   2. every rank sends its rows of the working set's kernel block to the solving rank, which runs SMO on the block and
//      broadcasts the changed coefficients;
//   3. every rank updates the outputs of its rows from the kernel columns of the changed coefficients.
// No floating-point sum crosses ranks, and the problems are independent. So if the column cache is too small for all
// problems, they can be solved one after another, each on its active set, with the same results. All methods that are
// not const are collective.
class SmoRounds {
 public:
  struct Problem : BinaryProblem {
    std::size_t number = 0;  // in the batch
    std::size_t group = 0, solving_rank = 0;
    SmoRows rows;
    SideSizes sizes;                // over all ranks
    std::optional<SmoState> state;  // on the solving rank
    // The members below, except `stale`, are what the solving rank last broadcast.
    Call call;
    double share_done = 0;
    std::size_t active_rows = 0;  // the size of the active set, over all ranks
    std::vector<Row> members;     // the working set
    bool finished = false;
    Verdict verdict;
    bool stale = false;  // whether the outputs of shrunk rows are out of date
  };

  // With `serial_is_faster`, the problems are solved one after another once the column cache is full.
  SmoRounds(KernelSource& source, const PartitionedEncodings& rows, KernelColumns& columns, const SvmBatch& batch,
            Range groups, const OutputScale& scale, bool serial_is_faster);

  // Continues from the solutions at the previous cost. `after_round` receives the fraction of the work that is done.
  void solve(double cost, const std::function<void(double)>& after_round);
  [[nodiscard]] const std::vector<Problem>& problems() const { return problems_; }

 private:
  // What a solving rank broadcasts after it has improved a working set.
  struct Step {
    std::size_t problem = 0;
    Call call;
    double share_done = 0;
    std::size_t active_rows = 0;
    std::vector<Change> changes;
    std::vector<Row> shrunk_rows;  // only when a checkpoint is restored

    static auto fields(auto& self) {
      return std::tie(self.problem, self.call, self.share_done, self.active_rows, self.changes, self.shrunk_rows);
    }
  };

  [[nodiscard]] Step step_of(std::size_t problem, std::vector<Change> changes) const;
  std::vector<Step> start(bool first);
  void run_rounds(Indices waiting, const std::function<void(double)>& after_round);
  void apply_large_steps(const std::vector<Step>& local_steps);
  void unshrink(const Indices& subset);
  void end_round(const std::function<void(double)>& after_round);

  // The parts of a round, in smo_round.cpp.
  [[nodiscard]] Indices solving_ranks(const Indices& subset) const;
  std::vector<Nominees> gather_nominees();
  void choose_working_sets();
  std::vector<Step> improve_blocks();
  mpi::NodeRelay::Parts exchange_blocks(const Indices& subset);
  // Broadcasts the steps, and applies all ranks' steps to the local rows. `after_batch` receives the fraction of the
  // missing kernel columns that has been computed.
  void apply_steps(const std::vector<Step>& local_steps, const std::function<void(double)>& after_batch = nullptr);
  void apply_cached(std::vector<Step>& steps);

  [[nodiscard]] io::Key checkpoint_key(std::size_t group) const;
  void hold_checkpoints();

  KernelSource& source_;
  Job& job_;
  mpi::NodeRelay relay_;
  const PartitionedEncodings& rows_;
  KernelColumns& columns_;
  const SvmBatch& batch_;
  std::vector<Problem> problems_;
  std::map<std::size_t, Indices> local_groups_;  // by group solved on this rank: its positions in `problems_`
  Indices open_;                                 // the positions of the problems that take part in the current round
  double cost_ = 0;
  bool serial_is_faster_;
  std::vector<std::vector<float>> block_rows_;  // the send buffer for each rank
};

}  // namespace imk

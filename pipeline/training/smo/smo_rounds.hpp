#pragma once

#include <optional>

#include "mpi/world/node_relay.hpp"
#include "pipeline/gram/kernel_columns.hpp"
#include "pipeline/gram/kernel_source.hpp"
#include "pipeline/svm/smo/smo_state.hpp"

namespace imk {

// The fold of a row that no problem trains on.
constexpr int kJudgedOnly = -2;

// One class against the rest, under one kernel of a family, on all rows but those of the fold `held_out`.
struct BinaryProblem {
  std::size_t kernel = 0;
  int label = 0;
  int held_out = kJudgedOnly;
};

// SVMs on the same spread rows.
struct SvmBatch {
  KernelFamily family;
  std::vector<BinaryProblem> problems;
  std::vector<int> own_folds;  // of this rank's rows
  std::vector<double> costs;   // ascending; an infinite one asks for a hard margin
  std::vector<Svm> starts;     // for each problem; or none
  io::Key key;                 // names all of this, for checkpoints
  bool shrinks = false;        // only if every problem trains on all rows
};

// Problems are dealt into at most this many teams, whatever the job. A team has one rank that solves its blocks, and
// one checkpoint.
constexpr std::size_t kMostTeams = 256;

// The most shared memory that the rounds take on a node.
double smo_relay_bytes(double memory, double shared_memory);

// Batched SMO for some teams of a batch, which advance in the same rounds. In a round,
//   1. every rank nominates rows to each problem's solving rank, which announces a working set;
//   2. the rows' ranks send it their part of that block, and it announces the coefficients that it changed;
//   3. every rank applies the changed columns to its own rows.
// No floating-point sum crosses ranks, and no problem depends on another. So where the cache is too small for all of
// them, they can take turns at it, each with only its rows that are awake. All methods that are not const are
// collective.
class SmoRounds {
 public:
  struct Problem : BinaryProblem {
    std::size_t number = 0;  // in the batch
    std::size_t team = 0, solving_rank = 0;
    SmoRows rows;
    std::optional<SmoState> state;  // on the solving rank
    // What that rank last announced.
    Call call;
    double share_done = 0;
    std::size_t awake = 0;  // rows, on all ranks
    std::vector<Row> members;
    bool finished = false;
    Verdict verdict;
    bool stale = false;  // the outputs of rows that sleep
  };

  // `turns_pay` says whether problems should take turns once the cache is full.
  SmoRounds(KernelSource& source, const PartitionedEncodings& rows, KernelColumns& columns, const SvmBatch& batch,
            Range teams, const OutputScale& scale, bool turns_pay);

  // Goes on from the solutions at the last cost. `after_round` is told which share is done.
  void solve(double cost, const std::function<void(double)>& after_round);
  [[nodiscard]] const std::vector<Problem>& problems() const { return problems_; }

 private:
  // What a solving rank announces after a block.
  struct Step {
    std::size_t problem = 0;
    Call call;
    double share_done = 0;
    std::size_t awake = 0;
    std::vector<Change> changes;
    std::vector<Row> sleepers;  // from a checkpoint

    static auto fields(auto& self) {
      return std::tie(self.problem, self.call, self.share_done, self.awake, self.changes, self.sleepers);
    }
  };

  [[nodiscard]] Step step_of(std::size_t problem, std::vector<Change> changes) const;
  std::vector<Step> start(bool first);
  void run_rounds(Indices waiting, const std::function<void(double)>& after_round);
  void take_large(const std::vector<Step>& own_steps);
  void wake(const Indices& some);
  void end_round(const std::function<void(double)>& after_round);

  // The parts of a round, in smo_round.cpp.
  [[nodiscard]] Indices solving_ranks(const Indices& some) const;
  std::vector<Nominees> gather_nominees();
  void choose_working_sets();
  std::vector<Step> improve_blocks();
  mpi::NodeRelay::Parts exchange_blocks(const Indices& some);
  // `after_batch` is told which share of the missing columns it has computed.
  void take(const std::vector<Step>& own_steps, const std::function<void(double)>& after_batch = nullptr);
  void apply_cached(std::vector<Step>& steps);

  [[nodiscard]] io::Key checkpoint_key(std::size_t team) const;
  void hold_checkpoints();

  KernelSource& source_;
  Job& job_;
  mpi::NodeRelay relay_;
  const PartitionedEncodings& rows_;
  KernelColumns& columns_;
  const SvmBatch& batch_;
  std::vector<Problem> problems_;
  std::map<std::size_t, Indices> own_teams_;  // those that this rank solves, with their positions in `problems_`
  Indices open_;                              // positions of the problems that are in the rounds now
  double cost_ = 0;
  bool turns_pay_;
  std::vector<std::vector<float>> block_rows_;  // on their way to each rank
};

}  // namespace imk

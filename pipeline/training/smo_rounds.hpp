#pragma once

#include <optional>

#include "mpi/node_mail.hpp"
#include "pipeline/rows/block_source.hpp"
#include "pipeline/rows/kernel_columns.hpp"
#include "pipeline/svm/smo_state.hpp"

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
  std::vector<Svm> starts;     // for each problem, on images of the dataset; or none
  io::Key key;                 // names all of this, for checkpoints
};

// Problems are dealt into at most this many teams, whatever the job. A team has one rank that solves its blocks, and
// one checkpoint.
constexpr std::size_t kMostTeams = 256;

// The most shared memory that the rounds take on a node.
double mail_bytes(double memory, double shared_memory);

// Batched SMO for some teams of a batch, which advance in the same rounds. In a round,
//   1. every rank nominates rows to each problem's solving rank, which announces a working set;
//   2. the rows' ranks send it their part of that block, and it announces the coefficients that it changed;
//   3. every rank applies the changed columns to its own rows.
// No floating-point sum crosses ranks, and no problem depends on another. All methods that are not const are
// collective.
class SmoRounds {
 public:
  struct Problem : BinaryProblem {
    std::size_t number = 0;  // in the batch
    std::size_t team = 0, solving_rank = 0;
    SmoRows rows;
    std::optional<SmoState> state;  // on the solving rank
    // What that rank last announced.
    double level = 0, share_done = 0;
    std::size_t wanted = 0;
    std::vector<Row> members;
    Verdict verdict;
  };

  SmoRounds(BlockSource& source, const SpreadItems& rows, KernelColumns& columns, const SvmBatch& batch, Range teams,
            const OutputScale& scale);

  // Goes on from the solutions at the last cost. `after_round` is told which share is done.
  void solve(double cost, const std::function<void(double)>& after_round);
  [[nodiscard]] const std::vector<Problem>& problems() const { return problems_; }

 private:
  struct Step;

  [[nodiscard]] Step step_of(std::size_t problem, std::vector<Change> changes) const;
  std::vector<Step> start(bool first);
  void choose_working_sets();
  std::vector<Step> improve_blocks();
  std::vector<float> exchange_blocks(const Indices& some);
  void take(const std::vector<Step>& own_steps);
  void apply_cached(std::vector<Step>& steps);

  [[nodiscard]] io::Key checkpoint_key(std::size_t team) const;
  void hold_checkpoints();

  BlockSource& source_;
  Job& job_;
  mpi::NodeMail mail_;
  const SpreadItems& rows_;
  KernelColumns& columns_;
  const SvmBatch& batch_;
  std::vector<Problem> problems_;
  std::map<std::size_t, Indices> own_teams_;  // those that this rank solves, with their positions in `problems_`
  Indices open_;                              // positions of the problems that have no verdict yet
  double cost_ = 0;
};

}  // namespace imk

#pragma once

#include "pipeline/svm/precomputed.hpp"
#include "pipeline/svm/smo/block_smo.hpp"
#include "pipeline/svm/smo/smo_rows.hpp"

namespace imk {

// The sizes of a working set. They shape the solution, so they must not depend on ranks, threads or memory.
constexpr std::size_t kSmallestBlock = 512, kLargestBlock = 2048;
// Doubling the working set halves the rounds, but doubles the kernel values within blocks. That pays for long columns.
constexpr std::size_t first_block(std::size_t rows) {
  constexpr std::size_t kManyRows = 40'000;
  return rows < kManyRows ? kSmallestBlock : 2 * kSmallestBlock;
}

// The change of one row's coefficient.
struct Change {
  std::uint64_t row = 0;
  double before = 0, after = 0;
};

// How a solve ended.
struct Verdict {
  double bias = 0;
  Outcome outcome = Outcome::kConverged;
  bool one_sided = false;  // all training rows have one sign, so the SVM is only a bias
  bool bounded = false;    // a coefficient is held at its cost

  // The bias of the same problem with the signs exchanged.
  [[nodiscard]] double mirrored_bias() const;
  static auto fields(auto& self) { return std::tie(self.bias, self.outcome, self.one_sided, self.bounded); }
};

// One SVM in a batched SMO, on the rank that solves it. Each round chooses a working set from the rows that all ranks
// nominate, and improves the set's coefficients. Later rounds depend on this state alone, so it serves as a checkpoint.
class SmoState {
 public:
  SmoState() = default;
  // With `shrinks`, rows far from the margin leave the active set, as in libsvm.
  SmoState(std::size_t rows, bool shrinks) : rows_(rows), size_(first_block(rows)), shrinks_(shrinks) {}

  // Starts a solve from the previous solution. Neither cost may be lower than before.
  void start(const SideCosts& costs);
  // Before the first round, takes the coefficients of `earlier`, scaled down to fit the costs. Their sum must be 0.
  std::vector<Change> start_from(const Svm& earlier);
  // The next working set, newest rows first. If the set is empty and the solve is not finished(), the caller must
  // reactivate the shrunk rows, bring their outputs up to date, and nominate again.
  std::vector<Row> choose(Nominees nominees);
  // `block` has the kernel values, signs and residuals of `members`.
  std::vector<Change> improve(const std::vector<Row>& members, SmoBlock& block);

  [[nodiscard]] Call call() const {
    return {.level = verdict_.bias, .wanted = size_ / 2, .shrink_beyond = shrink_beyond_};
  }
  [[nodiscard]] bool finished() const { return finished_; }
  [[nodiscard]] const std::vector<Row>& shrunk_rows() const { return shrunk_rows_; }
  // A rough guess at the progress, from 0 to 1.
  [[nodiscard]] double share_done() const;
  [[nodiscard]] const Verdict& verdict() const { return verdict_; }
  // The support vectors are given by their `Row` numbers.
  [[nodiscard]] Svm svm() const;
  [[nodiscard]] std::vector<Change> changes_from(const SmoState& earlier) const;

  static auto fields(auto& self) {
    return std::tie(self.rows_, self.size_, self.costs_, self.support_, self.coefficients_, self.kept_, self.steps_,
                    self.milestone_, self.rows_since_milestone_, self.finished_, self.verdict_, self.shrinks_,
                    self.shrink_beyond_, self.shrunk_rows_);
  }

 private:
  [[nodiscard]] double coefficient(Row row) const;
  // Finishes the solve, unless there are shrunk rows to check first.
  void conclude(double bias, Outcome outcome, bool one_sided);
  void adopt(std::vector<Change> changes);
  void grow_if_slow(double gap, std::size_t new_rows);

  std::size_t rows_ = 0, size_ = 0;
  SideCosts costs_;
  std::vector<Row> support_;  // ascending
  std::vector<double> coefficients_;
  std::vector<Row> kept_;  // free rows of the last working set, which stay in the next
  std::size_t steps_ = 0;
  double milestone_ = 0;  // the gap when it last halved
  std::size_t rows_since_milestone_ = 0;
  bool finished_ = false;
  Verdict verdict_;
  bool shrinks_ = false;
  double shrink_beyond_ = HUGE_VAL;
  std::vector<Row> shrunk_rows_;  // in no order
};

}  // namespace imk

#pragma once

#include "pipeline/svm/precomputed.hpp"
#include "pipeline/svm/smo/block_smo.hpp"
#include "pipeline/svm/smo/smo_rows.hpp"

namespace imk {

// The sizes of a working set. They depend on nothing in the job, since they shape the solution.
constexpr std::size_t kSmallestBlock = 512, kLargestBlock = 2048;
// Twice the block takes half the rounds, and twice the kernel values in blocks. That pays where columns are long.
constexpr std::size_t first_block(std::size_t rows) {
  constexpr std::size_t kManyRows = 40'000;
  return rows < kManyRows ? kSmallestBlock : 2 * kSmallestBlock;
}

struct Change {
  std::uint64_t row = 0;
  double before = 0, after = 0;
};

// How a solve ended.
struct Verdict {
  double bias = 0;
  Outcome outcome = Outcome::kConverged;
  bool one_sided = false;  // all training rows have one sign, so the bias is all there is
  bool bounded = false;    // a coefficient is held at the cost

  // Of the same problem with the signs exchanged.
  [[nodiscard]] double mirrored_bias() const;
  static auto fields(auto& self) { return std::tie(self.bias, self.outcome, self.one_sided, self.bounded); }
};

// One SVM in a batched SMO, as the rank that solves it sees it. In each round it chooses a working set from the rows
// that all ranks nominate, and improves the coefficients of that block. The rounds to come depend on this state alone.
class SmoState {
 public:
  SmoState() = default;
  // If it `shrinks`, it lets rows far from the margin sleep, as libsvm does.
  SmoState(std::size_t rows, bool shrinks) : rows_(rows), size_(first_block(rows)), shrinks_(shrinks) {}

  // Starts a solve at a cost that is no lower than the last, from the last one's solution.
  void start(double cost);
  // Before the first round, takes these coefficients, as far as the cost allows. Their sum must be 0.
  std::vector<Change> start_from(const Svm& earlier);
  // The next working set, newest rows first; or none. Then it is finished, or else all rows must wake, have their
  // outputs brought up to date, and be nominated again.
  std::vector<Row> choose(Nominees nominees);
  // `block` has the kernel values, signs and residuals of `members`.
  std::vector<Change> improve(const std::vector<Row>& members, SmoBlock& block);

  [[nodiscard]] Call call() const {
    return {.level = verdict_.bias, .wanted = size_ / 2, .sleep_beyond = sleep_beyond_};
  }
  [[nodiscard]] bool finished() const { return finished_; }
  [[nodiscard]] const std::vector<Row>& sleepers() const { return sleepers_; }
  // From 0 to 1, a rough guess.
  [[nodiscard]] double share_done() const;
  [[nodiscard]] const Verdict& verdict() const { return verdict_; }
  // Its support holds the rows' numbers.
  [[nodiscard]] Svm svm() const;
  [[nodiscard]] std::vector<Change> changes_from(const SmoState& earlier) const;

  static auto fields(auto& self) {
    return std::tie(self.rows_, self.size_, self.cost_, self.support_, self.coefficients_, self.kept_, self.steps_,
                    self.milestone_, self.rows_since_milestone_, self.finished_, self.verdict_, self.shrinks_,
                    self.sleep_beyond_, self.sleepers_);
  }

 private:
  [[nodiscard]] double coefficient(Row row) const;
  // Finishes, unless rows sleep.
  void conclude(double bias, Outcome outcome, bool one_sided);
  void adopt(std::vector<Change> changes);
  void pace(double gap, std::size_t new_rows);

  std::size_t rows_ = 0, size_ = 0;
  double cost_ = 0;
  std::vector<Row> support_;  // ascending
  std::vector<double> coefficients_;
  std::vector<Row> kept_;  // of the last working set, for the next
  std::size_t steps_ = 0;
  double milestone_ = 0;  // the gap when it last halved
  std::size_t rows_since_milestone_ = 0;
  bool finished_ = false;
  Verdict verdict_;
  bool shrinks_ = false;
  double sleep_beyond_ = HUGE_VAL;
  std::vector<Row> sleepers_;  // in no order
};

}  // namespace imk

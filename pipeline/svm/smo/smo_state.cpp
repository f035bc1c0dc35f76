#include "pipeline/svm/smo/smo_state.hpp"

#include <cmath>
#include <utility>

namespace imk {
namespace {

// Half of libsvm's tolerance, so that most of a difference from libsvm's solution is libsvm's error.
constexpr float kTolerance = 5e-4F;
constexpr double kFirstGap = 2;  // between the residuals of the two signs, while all coefficients are 0
// A block is solved to this fraction of its gap. More is wasted while the other rows are far from their optimum.
constexpr float kGapShare = 0.1F;
// A row is shrunk once it lies the gap plus this distance on the safe side of the margin. With libsvm's rule, half of
// the gap, shrunk rows end up inside the margin, and all outputs have to be brought up to date once more.
constexpr double kLeastShrinkDistance = 0.02;
constexpr std::size_t kStepsPerMember = 50;  // in a round, at most
// The working set doubles if the gap has not halved after kPatientSweeps * (support vectors) new rows.
constexpr std::size_t kPatientSweeps = 3;

// Higher than libsvm's limit, since a step here chooses its pair from the working set only.
std::size_t step_limit(std::size_t rows) { return 10'000'000 + 30'000 * rows; }

float gap_of(const SmoBlock& block) {
  float highest = -INFINITY, lowest = INFINITY;
  for (std::size_t i = 0; i < block.signs.size(); ++i) {
    const double size = std::abs(block.coefficients[i]);
    const bool grows = size < block.costs.of_side(block.signs[i]);
    const bool shrinks = size > 0;
    if (block.signs[i] > 0 ? grows : shrinks) highest = std::max(highest, block.residuals[i]);
    if (block.signs[i] > 0 ? shrinks : grows) lowest = std::min(lowest, block.residuals[i]);
  }
  return highest - lowest;
}

}  // namespace

double Verdict::mirrored_bias() const {
  if (!one_sided) return -bias;
  return bias == kAbsentClass ? 1 : kAbsentClass;
}

void SmoState::start(const SideCosts& costs) {
  costs_ = costs;
  steps_ = 0;
  milestone_ = INFINITY;
  rows_since_milestone_ = 0;
  finished_ = verdict_.one_sided;
}

std::vector<Change> SmoState::start_from(const Svm& earlier) {
  constexpr double kRounding = 1e-6;  // of a model's single precision
  double excess = 1;
  for (const double value : earlier.coefficients)
    excess = std::max(excess, std::abs(value) * (1 - kRounding) / costs_.of_side(value));
  std::vector<Change> changes;
  for (std::size_t s = 0; s < earlier.support.size(); ++s) {
    double value = earlier.coefficients[s] / excess;
    const double cost = costs_.of_side(value);
    if (std::abs(value) > cost * (1 - kRounding)) value = std::copysign(cost, value);
    if (value != 0) changes.push_back({.row = earlier.support[s], .after = value});
  }
  if (!changes.empty()) verdict_.bias = earlier.bias;
  adopt(changes);
  return changes;
}

double SmoState::coefficient(Row row) const {
  const std::size_t place = place_in(support_, row);
  return place < support_.size() && support_[place] == row ? coefficients_[place] : 0;
}

void SmoState::conclude(double bias, Outcome outcome, bool one_sided) {
  shrink_beyond_ = HUGE_VAL;
  if (!std::exchange(shrunk_rows_, {}).empty()) return;
  const auto at_cost = [&](double value) { return costs_.is_reached_by(value); };
  verdict_ = {.bias = bias + costs_.prior_correction(),
              .outcome = outcome,
              .one_sided = one_sided,
              .bounded = std::ranges::any_of(coefficients_, at_cost)};
  finished_ = true;
}

std::vector<Row> SmoState::choose(Nominees nominees) {
  if (finished_) return {};
  const auto& [rising, falling, shrunk_rows] = nominees;
  shrunk_rows_.insert(shrunk_rows_.end(), shrunk_rows.begin(), shrunk_rows.end());
  if (rising.empty() || falling.empty()) {
    conclude(rising.empty() ? kAbsentClass : 1, Outcome::kConverged, /*one_sided=*/true);
    return {};
  }
  const std::size_t wanted = call().wanted;
  nominees.trim(wanted);
  nominees.sort();
  const bool optimal = rising[0].pull + falling[0].pull <= kTolerance;
  if (optimal || steps_ >= step_limit(rows_)) {
    const double bias = verdict_.bias + (rising[0].pull - falling[0].pull) / 2;
    conclude(bias, optimal ? Outcome::kConverged : Outcome::kCapped, /*one_sided=*/false);
    return {};
  }

  std::vector<Row> members, known = sorted_set(kept_);
  const auto admit = [&](const std::vector<Candidate>& side, std::size_t place) {
    if (place >= side.size() || members.size() + kept_.size() >= size_) return;
    const Row row = side[place].row;
    const auto next = std::lower_bound(known.begin(), known.end(), row);
    if (next != known.end() && *next == row) return;
    known.insert(next, row);
    members.push_back(row);
  };
  for (std::size_t place = 0; place < wanted; ++place) {
    admit(rising, place);
    admit(falling, place);
  }
  members.insert(members.end(), kept_.begin(), kept_.end());
  return members;
}

std::vector<Change> SmoState::improve(const std::vector<Row>& members, SmoBlock& block) {
  std::vector<double> before;
  before.reserve(members.size());
  for (const Row row : members) before.push_back(coefficient(row));
  block.coefficients = before;
  block.costs = costs_;
  const float gap = gap_of(block);
  const BlockLimits limits{.gap = std::max(kGapShare * gap, kTolerance / 2), .steps = kStepsPerMember * members.size()};
  const BlockSummary summary = solve_block(block, limits);
  steps_ += std::max(summary.steps, size_);  // so that rounds which gain nothing end too
  verdict_.bias += summary.middle;
  grow_if_slow(gap, size_ / 2);
  if (shrinks_) shrink_beyond_ = kLeastShrinkDistance + gap;

  std::vector<Change> changes;
  kept_.clear();
  for (std::size_t i = 0; i < members.size(); ++i) {
    const double after = block.coefficients[i];
    if (after != before[i]) changes.push_back({members[i], before[i], after});
    const bool free = after != 0 && !costs_.is_reached_by(after);
    if (free && kept_.size() < size_ / 2) kept_.push_back(members[i]);
  }
  adopt(changes);
  return changes;
}

void SmoState::grow_if_slow(double gap, std::size_t new_rows) {
  rows_since_milestone_ += new_rows;
  const bool slow = rows_since_milestone_ > kPatientSweeps * std::max(support_.size(), size_);
  if (slow) size_ = std::min(2 * size_, kLargestBlock);
  if (!slow && gap > milestone_ / 2) return;
  milestone_ = gap;
  rows_since_milestone_ = 0;
}

void SmoState::adopt(std::vector<Change> changes) {
  std::sort(changes.begin(), changes.end(), [](const Change& a, const Change& b) { return a.row < b.row; });
  std::vector<Row> support;
  std::vector<double> coefficients;
  support.reserve(support_.size() + changes.size());
  coefficients.reserve(support.capacity());
  std::size_t next = 0;
  const auto copy_until = [&](std::uint64_t row) {
    for (; next < support_.size() && support_[next] < row; ++next) {
      support.push_back(support_[next]);
      coefficients.push_back(coefficients_[next]);
    }
  };
  for (const Change& change : changes) {
    copy_until(change.row);
    next += change.before != 0 ? 1 : 0;
    if (change.after == 0) continue;
    support.push_back(static_cast<Row>(change.row));
    coefficients.push_back(change.after);
  }
  copy_until(UINT64_MAX);
  support_ = std::move(support);
  coefficients_ = std::move(coefficients);
}

double SmoState::share_done() const {
  if (finished_) return 1;
  return std::clamp(std::log(kFirstGap / milestone_) / std::log(kFirstGap / kTolerance), 0.0, 1.0);
}

Svm SmoState::svm() const {
  return {.support = {support_.begin(), support_.end()},
          .coefficients = coefficients_,
          .bias = verdict_.bias,
          .outcome = verdict_.outcome};
}

std::vector<Change> SmoState::changes_from(const SmoState& earlier) const {
  std::vector<Row> rows = support_;
  rows.insert(rows.end(), earlier.support_.begin(), earlier.support_.end());
  std::vector<Change> changes;
  for (const Row row : sorted_set(std::move(rows)))
    changes.push_back({row, earlier.coefficient(row), coefficient(row)});
  return changes;
}

}  // namespace imk

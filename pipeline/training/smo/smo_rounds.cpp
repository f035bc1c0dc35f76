#include "pipeline/training/smo/smo_rounds.hpp"

#include <utility>

#include "pipeline/arrays/parallel.hpp"

namespace imk {
namespace {

// Cached columns are cut down to the active set once that set is smaller than this fraction of their rows.
constexpr double kNarrowedShare = 0.8;
// Raise this number when the format or the meaning of a checkpoint changes.
constexpr int kStateRevision = 3;

// Consecutive groups go to different nodes, which balances the incoming kernel blocks over the nodes.
std::size_t rank_for(const mpi::World& world, std::size_t number) {
  const Indices& ranks = world.ranks_of(number % world.nodes());
  return ranks[number / world.nodes() % ranks.size()];
}

}  // namespace

double smo_relay_bytes(double memory, double shared_memory) {
  constexpr double kMostBytes = 256 << 20, kMostShare = 1.0 / 64;
  return std::min({kMostBytes, kMostShare * memory, shared_memory / 4});
}

SmoRounds::SmoRounds(KernelSource& source, const PartitionedEncodings& rows, KernelColumns& columns,
                     const SvmBatch& batch, Range groups, const OutputScale& scale, bool serial_is_faster)
    : source_(source),
      job_(source.job()),
      relay_(job_.world, smo_relay_bytes(job_.memory, job_.shared_memory)),
      rows_(rows),
      columns_(columns),
      batch_(batch),
      serial_is_faster_(serial_is_faster) {
  const Dataset& dataset = source.workspace().dataset;
  std::vector<std::int8_t> signs(rows.local_rows().size());
  std::vector<std::int64_t> positives, negatives;
  for (std::size_t number = 0; number < batch.problems.size(); ++number) {
    const BinaryProblem& given = batch.problems[number];
    const std::size_t group = number % kMostProblemGroups;
    if (group < groups.first || group >= groups.last) continue;
    for (std::size_t place = 0; place < signs.size(); ++place) {
      const bool trains = batch.local_folds[place] != given.held_out && batch.local_folds[place] != kNeverTrained;
      const std::int8_t sign = dataset.has_label(rows.images()[rows.local_rows()[place]], given.label) ? 1 : -1;
      signs[place] = trains ? sign : std::int8_t{0};
    }
    positives.push_back(std::ranges::count(signs, 1));
    negatives.push_back(std::ranges::count(signs, -1));
    problems_.push_back({given, number, group, rank_for(job_.world, group - groups.first), SmoRows(signs, scale)});
    if (problems_.back().solving_rank != job_.world.rank()) continue;
    problems_.back().state.emplace(rows.size(), batch.shrinks);
    local_groups_[group].push_back(problems_.size() - 1);
  }
  job_.world.allreduce_sums(positives);
  job_.world.allreduce_sums(negatives);
  for (std::size_t p = 0; p < problems_.size(); ++p) {
    problems_[p].sizes = {static_cast<std::size_t>(positives[p]), static_cast<std::size_t>(negatives[p])};
  }
}

void SmoRounds::solve(double cost, const std::function<void(double)>& after_round) {
  const bool first = std::exchange(cost_, cost) == 0;
  const std::vector<Step> steps = start(first);
  try {
    apply_large_steps(steps);
    for (Indices unfinished = first_indices(problems_.size()); !unfinished.empty();) {
      run_rounds(unfinished, after_round);
      std::erase_if(unfinished, [&](std::size_t p) { return problems_[p].finished; });
      unshrink(unfinished);
    }
  } catch (...) {
    hold_checkpoints();  // the journal writes the checkpoints as the job ends
    throw;
  }
  hold_checkpoints();
  if (source_.journal().flush_is_due()) source_.journal().flush();
}

// Runs rounds until every problem in `waiting` is optimal on its active set.
void SmoRounds::run_rounds(Indices waiting, const std::function<void(double)>& after_round) {
  bool is_serial = false;
  open_ = std::exchange(waiting, {});
  while (!open_.empty()) {
    choose_working_sets();
    if (!is_serial && serial_is_faster_ && !open_.empty() &&
        !columns_.has_room_for(first_block(rows_.size()) * open_.size())) {
      // The cache is full: continue with the first problem alone, and queue the others.
      is_serial = true;
      waiting.assign(open_.rbegin(), open_.rend() - 1);
      open_.resize(1);
    }
    if (!open_.empty()) {
      apply_steps(improve_blocks());
      end_round(after_round);
    } else if (!waiting.empty()) {
      open_ = {waiting.back()};
      waiting.pop_back();
      columns_.hold_rows(problems_[open_[0]].rows.active_places());
    }
    if (!is_serial || open_.empty()) continue;
    const Problem& problem = problems_[open_[0]];
    if (static_cast<double>(problem.active_rows) < kNarrowedShare * static_cast<double>(columns_.held_rows())) {
      columns_.hold_rows(problem.rows.active_places());
    }
  }
}

// Applies steps with a progress line. A step from zero coefficients needs the columns of all support vectors, which can
// take as long as many rounds.
void SmoRounds::apply_large_steps(const std::vector<Step>& local_steps) {
  constexpr std::size_t kStepsShown = 1000;
  Progress progress(job_, "updating all rows", kStepsShown);
  apply_steps(local_steps, [&](double share) { progress.show(std::llround(kStepsShown * share)); });
}

// Returns all rows of some problems to the active set. Stale outputs are recomputed as one step from zero coefficients.
void SmoRounds::unshrink(const Indices& subset) {
  if (columns_.held_rows() < rows_.size()) columns_.hold_rows(first_indices(rows_.local_rows().size()));
  if (subset.empty()) return;
  std::vector<Step> steps;
  for (const std::size_t p : subset) {
    Problem& problem = problems_[p];
    problem.rows.unshrink_all();
    const bool stale = std::exchange(problem.stale, false);
    if (stale) problem.rows.clear_outputs();
    if (problem.state) steps.push_back(step_of(p, stale ? problem.state->changes_from({}) : std::vector<Change>()));
  }
  apply_large_steps(steps);
}

void SmoRounds::end_round(const std::function<void(double)>& after_round) {
  if (source_.journal().flush_is_due()) {
    hold_checkpoints();
    source_.journal().flush();
  }
  if (job_.world.is_root()) job_.hooks.task_done("round", batch_.key.hex());
  double done = 0;
  for (const Problem& problem : problems_) done += problem.share_done;
  after_round(done / static_cast<double>(problems_.size()));
  stop_if_asked();
}

io::Key SmoRounds::checkpoint_key(std::size_t group) const {
  return batch_.key.with(cost_, batch_.rare_cost, group).at_revision("SMO state", kStateRevision);
}

void SmoRounds::hold_checkpoints() {
  for (const auto& [group, positions] : local_groups_) {
    Bytes states;
    for (const std::size_t p : positions) pack_onto(states, *problems_[p].state);
    source_.journal().hold_state(checkpoint_key(group), std::move(states));
  }
}

SmoRounds::Step SmoRounds::step_of(std::size_t problem, std::vector<Change> changes) const {
  const SmoState& state = *problems_[problem].state;
  return {problem, state.call(), state.share_done(), rows_.size() - state.shrunk_rows().size(), std::move(changes)};
}

// Starts each local problem at `cost_`, or restores its checkpoint. A checkpoint holds no outputs, because one step to
// its coefficients reproduces them exactly.
std::vector<SmoRounds::Step> SmoRounds::start(bool first) {
  parallel_for(problems_.size(), [&](std::size_t p) {
    problems_[p].rows.raise_costs(SideCosts::of(cost_, batch_.rare_cost, problems_[p].sizes));
  });
  std::vector<Step> steps;
  for (const auto& [group, positions] : local_groups_) {
    const auto stored = unpack_all<SmoState>(source_.journal().find_state(checkpoint_key(group)).value_or(Bytes()));
    for (std::size_t i = 0; i < positions.size(); ++i) {
      SmoState& state = *problems_[positions[i]].state;
      std::vector<Change> changes;
      if (stored.empty()) {
        state.start(problems_[positions[i]].rows.costs());
        if (first && !batch_.starts.empty()) changes = state.start_from(batch_.starts[problems_[positions[i]].number]);
      } else {
        changes = stored.at(i).changes_from(state);
        state = stored[i];
      }
      steps.push_back(step_of(positions[i], std::move(changes)));
      steps.back().shrunk_rows = state.shrunk_rows();
    }
  }
  return steps;
}

}  // namespace imk

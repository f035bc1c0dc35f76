#include "pipeline/training/smo/smo_rounds.hpp"

#include <utility>

#include "pipeline/arrays/parallel.hpp"
namespace imk {
namespace {

// Columns are narrowed when only this share of their rows is still awake.
constexpr double kNarrowedShare = 0.8;
// Raise it when a checkpoint's bytes take another meaning.
constexpr int kStateRevision = 2;

// Neighbors in number go to different nodes, which shares out the blocks that arrive.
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
                     const SvmBatch& batch, Range teams, const OutputScale& scale, bool turns_pay)
    : source_(source),
      job_(source.job()),
      relay_(job_.world, smo_relay_bytes(job_.memory, job_.shared_memory)),
      rows_(rows),
      columns_(columns),
      batch_(batch),
      turns_pay_(turns_pay) {
  const Targets& labels = source.workspace().dataset.labels;
  std::vector<std::int8_t> signs(rows.own_rows().size());
  for (std::size_t number = 0; number < batch.problems.size(); ++number) {
    const BinaryProblem& given = batch.problems[number];
    const std::size_t team = number % kMostTeams;
    if (team < teams.first || team >= teams.last) continue;
    for (std::size_t place = 0; place < signs.size(); ++place) {
      const bool trains = batch.own_folds[place] != given.held_out && batch.own_folds[place] != kJudgedOnly;
      const std::int8_t sign = labels.has(rows.images()[rows.own_rows()[place]], given.label) ? 1 : -1;
      signs[place] = trains ? sign : std::int8_t{0};
    }
    problems_.push_back({given, number, team, rank_for(job_.world, team - teams.first), SmoRows(signs, scale)});
    if (problems_.back().solving_rank != job_.world.rank()) continue;
    problems_.back().state.emplace(rows.size(), batch.shrinks);
    own_teams_[team].push_back(problems_.size() - 1);
  }
}

void SmoRounds::solve(double cost, const std::function<void(double)>& after_round) {
  const bool first = std::exchange(cost_, cost) == 0;
  const std::vector<Step> steps = start(first);
  try {
    take_large(steps);
    for (Indices unfinished = first_indices(problems_.size()); !unfinished.empty();) {
      run_rounds(unfinished, after_round);
      std::erase_if(unfinished, [&](std::size_t p) { return problems_[p].finished; });
      wake(unfinished);
    }
  } catch (...) {
    hold_checkpoints();  // the journal writes them as the job ends
    throw;
  }
  hold_checkpoints();
  if (source_.journal().flush_is_due()) source_.journal().flush();
}

// Until none has a working set.
void SmoRounds::run_rounds(Indices waiting, const std::function<void(double)>& after_round) {
  bool in_turns = false;
  open_ = std::exchange(waiting, {});
  while (!open_.empty()) {
    choose_working_sets();
    if (!in_turns && turns_pay_ && !open_.empty() && !columns_.has_room_for(first_block(rows_.size()) * open_.size())) {
      in_turns = true;
      waiting.assign(open_.rbegin(), open_.rend() - 1);
      open_.resize(1);
    }
    if (!open_.empty()) {
      take(improve_blocks());
      end_round(after_round);
    } else if (!waiting.empty()) {
      open_ = {waiting.back()};
      waiting.pop_back();
      columns_.hold_rows(problems_[open_[0]].rows.awake_places());
    }
    if (!in_turns || open_.empty()) continue;
    const Problem& problem = problems_[open_[0]];
    if (static_cast<double>(problem.awake) < kNarrowedShare * static_cast<double>(columns_.held_rows())) {
      columns_.hold_rows(problem.rows.awake_places());
    }
  }
}

// A step from no coefficients needs the columns of the whole support, which can take as long as many rounds.
void SmoRounds::take_large(const std::vector<Step>& own_steps) {
  constexpr std::size_t kProgressSteps = 1000;
  Progress progress(job_, "updating all rows", kProgressSteps);
  take(own_steps, [&](double share) { progress.show(std::llround(kProgressSteps * share)); });
}

// Stale outputs are computed anew, as one large step from no coefficients.
void SmoRounds::wake(const Indices& some) {
  if (columns_.held_rows() < rows_.size()) columns_.hold_rows(first_indices(rows_.own_rows().size()));
  if (some.empty()) return;
  std::vector<Step> steps;
  for (const std::size_t p : some) {
    Problem& problem = problems_[p];
    problem.rows.wake_all();
    const bool stale = std::exchange(problem.stale, false);
    if (stale) problem.rows.clear_outputs();
    if (problem.state) steps.push_back(step_of(p, stale ? problem.state->changes_from({}) : std::vector<Change>()));
  }
  take_large(steps);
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

io::Key SmoRounds::checkpoint_key(std::size_t team) const {
  return batch_.key.with(cost_, team).at_revision("SMO state", kStateRevision);
}

void SmoRounds::hold_checkpoints() {
  for (const auto& [team, own] : own_teams_) {
    Bytes states;
    for (const std::size_t p : own) pack_onto(states, *problems_[p].state);
    source_.journal().hold_state(checkpoint_key(team), std::move(states));
  }
}

SmoRounds::Step SmoRounds::step_of(std::size_t problem, std::vector<Change> changes) const {
  const SmoState& state = *problems_[problem].state;
  return {problem, state.call(), state.share_done(), rows_.size() - state.sleepers().size(), std::move(changes)};
}

// A checkpoint holds no outputs. They follow exactly from its coefficients, as one large step.
std::vector<SmoRounds::Step> SmoRounds::start(bool first) {
  parallel_for(problems_.size(), [&](std::size_t p) { problems_[p].rows.raise_cost(); });
  std::vector<Step> steps;
  for (const auto& [team, own] : own_teams_) {
    const auto stored = unpack_all<SmoState>(source_.journal().find_state(checkpoint_key(team)).value_or(Bytes()));
    for (std::size_t i = 0; i < own.size(); ++i) {
      SmoState& state = *problems_[own[i]].state;
      std::vector<Change> changes;
      if (stored.empty()) {
        state.start(cost_);
        if (first && !batch_.starts.empty()) changes = state.start_from(batch_.starts[problems_[own[i]].number]);
      } else {
        changes = stored.at(i).changes_from(state);
        state = stored[i];
      }
      steps.push_back(step_of(own[i], std::move(changes)));
      steps.back().sleepers = state.sleepers();
    }
  }
  return steps;
}

}  // namespace imk

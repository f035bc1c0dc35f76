#include "pipeline/training/smo_rounds.hpp"

#include <utility>

#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/simd.hpp"

namespace imk {

// What a solving rank announces after a block.
struct SmoRounds::Step {
  std::size_t problem = 0, wanted = 0;
  double level = 0, share_done = 0;
  std::vector<Change> changes;

  static auto fields(auto& self) {
    return std::tie(self.problem, self.wanted, self.level, self.share_done, self.changes);
  }
};

namespace {

// Rows that one task brings up to date. Their part of the columns stays in the CPU's cache from problem to problem.
constexpr std::size_t kUpdatedRows = 512;
constexpr std::size_t kBlockValuesPerThread = 1 << 20;

struct Nomination {
  std::size_t problem = 0;
  Nominees nominees;

  static auto fields(auto& self) { return std::tie(self.problem, self.nominees); }
};

// A working set, or if it is empty a verdict.
struct Choice {
  std::size_t problem = 0;
  std::vector<Row> members;
  Verdict verdict;

  static auto fields(auto& self) { return std::tie(self.problem, self.members, self.verdict); }
};

// A row of a block travels as these numbers, and then its kernel values.
enum BlockRowHead : std::size_t { kProblem, kMember, kResidual, kHeadFloats };

std::size_t block_row_floats(std::size_t members) { return kHeadFloats + round_up(members, kMaxLanes); }

// Neighbors in number go to different nodes, which shares out the blocks that arrive.
std::size_t rank_for(const mpi::World& world, std::size_t number) {
  const Indices& ranks = world.ranks_of(number % world.nodes());
  return ranks[number / world.nodes() % ranks.size()];
}

}  // namespace

double mail_bytes(double memory, double shared_memory) {
  constexpr double kMostBytes = 256 << 20, kMostShare = 1.0 / 64;
  return std::min({kMostBytes, kMostShare * memory, shared_memory / 4});
}

SmoRounds::SmoRounds(BlockSource& source, const SpreadItems& rows, KernelColumns& columns, const SvmBatch& batch,
                     Range teams, const OutputScale& scale)
    : source_(source),
      job_(source.job()),
      mail_(job_.world, mail_bytes(job_.memory, job_.shared_memory)),
      rows_(rows),
      columns_(columns),
      batch_(batch) {
  const Targets& labels = source.workspace().dataset.labels;
  std::vector<std::int8_t> signs(rows.own_images().size());
  for (std::size_t number = 0; number < batch.problems.size(); ++number) {
    const BinaryProblem& given = batch.problems[number];
    const std::size_t team = number % kMostTeams;
    if (team < teams.first || team >= teams.last) continue;
    for (std::size_t place = 0; place < signs.size(); ++place) {
      const bool trains = batch.own_folds[place] != given.held_out && batch.own_folds[place] != kJudgedOnly;
      const std::int8_t sign = labels.has(rows.own_images()[place], given.label) ? 1 : -1;
      signs[place] = trains ? sign : std::int8_t{0};
    }
    problems_.push_back({given, number, team, rank_for(job_.world, team - teams.first), SmoRows(signs, scale)});
    if (problems_.back().solving_rank != job_.world.rank()) continue;
    problems_.back().state.emplace(rows.size());
    own_teams_[team].push_back(problems_.size() - 1);
  }
}

void SmoRounds::solve(double cost, const std::function<void(double)>& after_round) {
  const bool first = std::exchange(cost_, cost) == 0;
  const std::vector<Step> steps = start(first);
  try {
    take(steps);
    for (choose_working_sets(); !open_.empty(); choose_working_sets()) {
      take(improve_blocks());
      if (source_.journal().flush_is_due()) {
        hold_checkpoints();
        source_.journal().flush();
      }
      if (job_.world.is_root()) job_.hooks.task_done("round", batch_.key.hex());
      double undone = 0;
      for (const std::size_t p : open_) undone += 1 - problems_[p].share_done;
      after_round(1 - undone / static_cast<double>(problems_.size()));
      stop_if_asked();
    }
  } catch (...) {
    hold_checkpoints();  // the journal writes them as the job ends
    throw;
  }
  hold_checkpoints();
  if (source_.journal().flush_is_due()) source_.journal().flush();
}

io::Key SmoRounds::checkpoint_key(std::size_t team) const { return batch_.key.with(cost_, team); }

void SmoRounds::hold_checkpoints() {
  for (const auto& [team, own] : own_teams_) {
    io::Bytes states;
    for (const std::size_t p : own) io::append(states, *problems_[p].state);
    source_.journal().hold_state(checkpoint_key(team), std::move(states));
  }
}

SmoRounds::Step SmoRounds::step_of(std::size_t problem, std::vector<Change> changes) const {
  const SmoState& state = *problems_[problem].state;
  return {problem, state.wanted(), state.level(), state.share_done(), std::move(changes)};
}

// A checkpoint holds no outputs. They follow exactly from its coefficients, as one large step.
std::vector<SmoRounds::Step> SmoRounds::start(bool first) {
  open_ = first_indices(problems_.size());
  parallel_for(problems_.size(), [&](std::size_t p) { problems_[p].rows.raise_cost(); });
  std::vector<Step> steps;
  for (const auto& [team, own] : own_teams_) {
    const auto stored =
        io::unpack_all<SmoState>(source_.journal().find_state(checkpoint_key(team)).value_or(io::Bytes()));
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
    }
  }
  return steps;
}

void SmoRounds::choose_working_sets() {
  std::vector<Nomination> own(open_.size());
  parallel_for(open_.size(), [&](std::size_t i) {
    const Problem& problem = problems_[open_[i]];
    own[i] = {open_[i], problem.rows.nominate(rows_.own_images(), problem.level, problem.wanted)};
  });
  std::vector<io::Bytes> outgoing(job_.world.size());
  for (const Nomination& nomination : own) io::append(outgoing[problems_[nomination.problem].solving_rank], nomination);
  std::vector<Nominees> nominees(problems_.size());
  for (const auto& [p, some] : io::unpack_all<Nomination>(mail_.exchange(std::move(outgoing)))) nominees[p].add(some);

  std::vector<Choice> choices;
  for (const std::size_t p : open_) {
    if (problems_[p].state) choices.push_back({p});
  }
  parallel_for(choices.size(), [&](std::size_t i) {
    SmoState& state = *problems_[choices[i].problem].state;
    choices[i].members = state.choose(std::move(nominees[choices[i].problem]));
    choices[i].verdict = state.verdict();
  });
  for (Choice& choice : io::unpack_all<Choice>(mail_.all_gather(io::pack_all(choices)))) {
    problems_[choice.problem].members = std::move(choice.members);
    problems_[choice.problem].verdict = choice.verdict;
  }
  std::erase_if(open_, [&](std::size_t p) { return problems_[p].members.empty(); });
}

std::vector<float> SmoRounds::exchange_blocks(const Indices& some) {
  std::vector<BlockRequest> requests;
  std::vector<Indices> own_members(some.size());
  Indices sizes(job_.world.size()), starts;
  for (std::size_t i = 0; i < some.size(); ++i) {
    const Problem& problem = problems_[some[i]];
    const auto place_of = [&](std::size_t member) { return rows_.own_place(problem.members[member]); };
    Indices& own = own_members[i];
    for (std::size_t member = 0; member < problem.members.size(); ++member) {
      if (place_of(member) != SpreadItems::kAbsent) own.push_back(member);
    }
    std::sort(own.begin(), own.end(), [&](std::size_t a, std::size_t b) { return place_of(a) < place_of(b); });
    BlockRequest& request = requests.emplace_back();
    request = {
        .kernel = problem.kernel, .columns = problem.members, .stride = block_row_floats(problem.members.size())};
    for (const std::size_t member : own) request.places.push_back(place_of(member));
    starts.push_back(sizes[problem.solving_rank]);
    sizes[problem.solving_rank] += own.size() * request.stride;
  }

  std::vector<std::vector<float>> outgoing(sizes.size());
  for (std::size_t rank = 0; rank < sizes.size(); ++rank) outgoing[rank].resize(sizes[rank]);
  for (std::size_t i = 0; i < some.size(); ++i) {
    const Problem& problem = problems_[some[i]];
    if (own_members[i].empty()) continue;
    float* head = outgoing[problem.solving_rank].data() + starts[i];
    requests[i].out = head + kHeadFloats;
    for (std::size_t r = 0; r < own_members[i].size(); ++r, head += requests[i].stride) {
      head[kProblem] = static_cast<float>(i);
      head[kMember] = static_cast<float>(own_members[i][r]);
      head[kResidual] = problem.rows.residual(requests[i].places[r], problem.level);
    }
  }
  columns_.fill(requests);
  return mail_.exchange(std::move(outgoing));
}

std::vector<SmoRounds::Step> SmoRounds::improve_blocks() {
  std::vector<std::span<const Row>> sets;
  for (const std::size_t p : open_) sets.emplace_back(problems_[p].members);
  columns_.prepare(sets);

  const Targets& labels = source_.workspace().dataset.labels;
  std::vector<Step> steps;
  for (Indices waiting = open_; !waiting.empty();) {
    // At one time, a rank receives a block for each of its threads, or more while they fit the CPU's cache.
    Indices some, blocks_at(job_.world.size()), values_at(job_.world.size());
    std::erase_if(waiting, [&](std::size_t p) {
      const std::size_t rank = problems_[p].solving_rank;
      const std::size_t threads = job_.rank_threads[rank];
      values_at[rank] += problems_[p].members.size() * problems_[p].members.size();
      if (++blocks_at[rank] > threads && values_at[rank] > threads * kBlockValuesPerThread) return false;
      some.push_back(p);
      return true;
    });
    const std::vector<float> block_rows = exchange_blocks(some);

    std::vector<SmoBlock> blocks(some.size());
    for (const float* head = block_rows.data(); head != block_rows.data() + block_rows.size();) {
      const auto i = static_cast<std::size_t>(head[kProblem]), member = static_cast<std::size_t>(head[kMember]);
      const Problem& problem = problems_[some[i]];
      blocks[i].resize(problem.members.size());
      blocks[i].kernel[member] = head + kHeadFloats;
      blocks[i].residuals[member] = head[kResidual];
      blocks[i].signs[member] = labels.has(problem.members[member], problem.label) ? 1 : -1;
      head += block_row_floats(problem.members.size());
    }
    Indices own = first_indices(some.size());
    std::erase_if(own, [&](std::size_t i) { return !problems_[some[i]].state; });
    const std::size_t first = steps.size();
    steps.resize(first + own.size());
    parallel_for(own.size(), [&](std::size_t k) {
      Problem& problem = problems_[some[own[k]]];
      steps[first + k] = step_of(some[own[k]], problem.state->improve(problem.members, blocks[own[k]]));
    });
  }
  return steps;
}

void SmoRounds::take(const std::vector<Step>& own_steps) {
  auto steps = io::unpack_all<Step>(mail_.all_gather(io::pack_all(own_steps)));
  std::sort(steps.begin(), steps.end(), [](const Step& a, const Step& b) { return a.problem < b.problem; });
  std::vector<Row> changed;
  for (const Step& step : steps) {
    Problem& problem = problems_[step.problem];
    problem.level = step.level;
    problem.wanted = step.wanted;
    problem.share_done = step.share_done;
    for (const Change& change : step.changes) {
      changed.push_back(static_cast<Row>(change.row));
      const std::uint32_t place = rows_.own_place(change.row);
      if (place != SpreadItems::kAbsent) problem.rows.set_coefficient(place, change.after, cost_);
    }
  }
  const std::vector<Row> missing = columns_.missing(std::array{std::span<const Row>(changed)});
  if (!columns_.has_room_for(missing.size())) apply_cached(steps);
  for (std::span<const Row> rest = missing; !rest.empty();) {
    rest = rest.subspan(columns_.load(rest));
    if (!columns_.has_room_for(rest.size())) apply_cached(steps);
  }
  apply_cached(steps);
}

// Applies the changes whose columns are cached, and leaves the others in `steps`.
void SmoRounds::apply_cached(std::vector<Step>& steps) {
  std::vector<std::vector<ColumnChange>> ready(steps.size());
  for (std::size_t s = 0; s < steps.size(); ++s) {
    std::erase_if(steps[s].changes, [&](const Change& change) {
      const auto row = static_cast<Row>(change.row);
      const float* column = columns_.column(row, problems_[steps[s].problem].kernel);
      if (column == nullptr) return false;
      ready[s].push_back({column, change.before, change.after});
      columns_.touch(row, /*likely_again=*/change.after != 0 && std::abs(change.after) < cost_);
      return true;
    });
  }
  const std::size_t padded = round_up(rows_.own_images().size(), kMaxLanes);
  const std::size_t even = round_up(divide_up(padded + 1, thread_count()), kMaxLanes);
  const auto runs = runs_of(padded, std::min(kUpdatedRows, even));
  parallel_for(runs.size(), [&](std::size_t run) {
    for (std::size_t s = 0; s < steps.size(); ++s) problems_[steps[s].problem].rows.apply(ready[s], runs[run]);
  });
}

}  // namespace imk

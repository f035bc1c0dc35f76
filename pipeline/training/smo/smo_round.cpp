// The three parts of a round of SmoRounds.
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/simd.hpp"
#include "pipeline/training/smo/smo_rounds.hpp"

namespace imk {
namespace {

// Rows that one task brings up to date. Their part of the columns stays in the CPU's cache from problem to problem.
constexpr std::size_t kUpdatedRows = 512;
constexpr std::size_t kBlockValuesPerThread = 1 << 20;

struct Nomination {
  std::size_t problem = 0;
  Nominees nominees;

  static auto fields(auto& self) { return std::tie(self.problem, self.nominees); }
};

// A working set. Without one, the problem is finished and has a verdict, or its rows must wake.
struct Choice {
  std::size_t problem = 0;
  std::vector<Row> members;
  bool finished = false;
  Verdict verdict;

  static auto fields(auto& self) { return std::tie(self.problem, self.members, self.finished, self.verdict); }
};

// A row of a block travels as these numbers, and then its kernel values.
enum BlockRowHead : std::size_t { kProblem, kMember, kResidual, kHeadFloats };

std::size_t block_row_floats(std::size_t members) { return kHeadFloats + round_up(members, kMaxLanes); }

template <class Record>
std::vector<Record> records_in(const mpi::NodeRelay::Parts& parts) {
  std::vector<Record> records;
  for (const auto part : parts) unpack_onto(records, part);
  return records;
}

}  // namespace

Indices SmoRounds::solving_ranks(const Indices& some) const {
  Indices ranks;
  for (const std::size_t p : some) ranks.push_back(problems_[p].solving_rank);
  return sorted_set(std::move(ranks));
}

// For the problems that this rank solves. Each node trims its own before they travel.
std::vector<Nominees> SmoRounds::gather_nominees() {
  std::vector<Nomination> own(open_.size());
  parallel_for(open_.size(), [&](std::size_t i) {
    Problem& problem = problems_[open_[i]];
    own[i] = {open_[i], problem.rows.nominate(rows_.own_rows(), problem.call)};
  });
  std::vector<Bytes> outgoing(job_.world.size());
  for (const Nomination& nomination : own) pack_onto(outgoing[problems_[nomination.problem].solving_rank], nomination);
  const auto merged = [&](const mpi::NodeRelay::Parts& parts) {
    std::map<std::size_t, Nominees> by_problem;
    for (const auto& [p, some] : records_in<Nomination>(parts)) by_problem[p].add(some);
    Bytes bytes;
    for (auto& [p, nominees] : by_problem) {
      nominees.trim(problems_[p].call.wanted);
      pack_onto(bytes, Nomination{p, std::move(nominees)});
    }
    return bytes;
  };
  std::vector<Nominees> nominees(problems_.size());
  const auto arrived = relay_.send_to_few({outgoing.begin(), outgoing.end()}, solving_ranks(open_), merged);
  for (const auto& [p, some] : records_in<Nomination>(arrived)) nominees[p].add(some);
  return nominees;
}

void SmoRounds::choose_working_sets() {
  std::vector<Nominees> nominees = gather_nominees();
  std::vector<Choice> choices;
  for (const std::size_t p : open_) {
    if (problems_[p].state) choices.push_back({p});
  }
  parallel_for(choices.size(), [&](std::size_t i) {
    Choice& choice = choices[i];
    SmoState& state = *problems_[choice.problem].state;
    choice.members = state.choose(std::move(nominees[choice.problem]));
    choice.finished = state.finished();
    choice.verdict = state.verdict();
  });
  const Bytes own = pack_all(choices);
  for (Choice& choice : records_in<Choice>(relay_.allgather(own))) {
    Problem& problem = problems_[choice.problem];
    problem.members = std::move(choice.members);
    problem.finished = choice.finished;
    problem.verdict = choice.verdict;
    if (problem.members.empty()) problem.share_done = 1;
  }
  std::erase_if(open_, [&](std::size_t p) { return problems_[p].members.empty(); });
}

mpi::NodeRelay::Parts SmoRounds::exchange_blocks(const Indices& some) {
  std::vector<BlockRequest> requests;
  std::vector<Indices> own_members(some.size());
  Indices sizes(job_.world.size()), starts;
  for (std::size_t i = 0; i < some.size(); ++i) {
    const Problem& problem = problems_[some[i]];
    const auto place_of = [&](std::size_t member) { return rows_.own_place(problem.members[member]); };
    Indices& own = own_members[i];
    for (std::size_t member = 0; member < problem.members.size(); ++member) {
      if (place_of(member) != PartitionedEncodings::kAbsent) own.push_back(member);
    }
    std::sort(own.begin(), own.end(), [&](std::size_t a, std::size_t b) { return place_of(a) < place_of(b); });
    BlockRequest& request = requests.emplace_back();
    request = {
        .kernel = problem.kernel, .columns = problem.members, .stride = block_row_floats(problem.members.size())};
    for (const std::size_t member : own) request.places.push_back(place_of(member));
    starts.push_back(sizes[problem.solving_rank]);
    sizes[problem.solving_rank] += own.size() * request.stride;
  }

  mpi::NodeRelay::Parts outgoing;
  block_rows_.resize(sizes.size());
  for (std::size_t rank = 0; rank < sizes.size(); ++rank) {
    block_rows_[rank].resize(sizes[rank]);
    outgoing.push_back(std::as_bytes(std::span(block_rows_[rank])));
  }
  for (std::size_t i = 0; i < some.size(); ++i) {
    const Problem& problem = problems_[some[i]];
    if (own_members[i].empty()) continue;
    float* head = block_rows_[problem.solving_rank].data() + starts[i];
    requests[i].out = head + kHeadFloats;
    for (std::size_t r = 0; r < own_members[i].size(); ++r, head += requests[i].stride) {
      head[kProblem] = static_cast<float>(i);
      head[kMember] = static_cast<float>(own_members[i][r]);
      head[kResidual] = problem.rows.residual(requests[i].places[r], problem.call.level);
    }
  }
  columns_.fill(requests);
  return relay_.send_to_few(outgoing, solving_ranks(some));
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
    std::vector<SmoBlock> blocks(some.size());
    for (const auto part : exchange_blocks(some)) {
      const auto* end = reinterpret_cast<const float*>(part.data() + part.size());
      for (const auto* head = reinterpret_cast<const float*>(part.data()); head != end;) {
        const auto i = static_cast<std::size_t>(head[kProblem]), member = static_cast<std::size_t>(head[kMember]);
        const Problem& problem = problems_[some[i]];
        blocks[i].resize(problem.members.size());
        blocks[i].kernel[member] = head + kHeadFloats;
        blocks[i].residuals[member] = head[kResidual];
        blocks[i].signs[member] = labels.has(rows_.images()[problem.members[member]], problem.label) ? 1 : -1;
        head += block_row_floats(problem.members.size());
      }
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

void SmoRounds::take(const std::vector<Step>& own_steps, const std::function<void(double)>& after_batch) {
  const Bytes own = pack_all(own_steps);
  auto steps = records_in<Step>(relay_.allgather(own));
  std::sort(steps.begin(), steps.end(), [](const Step& a, const Step& b) { return a.problem < b.problem; });
  std::vector<Row> changed;
  for (const Step& step : steps) {
    Problem& problem = problems_[step.problem];
    problem.call = step.call;
    problem.awake = step.awake;
    problem.stale = problem.stale || columns_.held_rows() < rows_.size();
    problem.share_done = step.share_done;
    for (const Change& change : step.changes) {
      changed.push_back(static_cast<Row>(change.row));
      const std::uint32_t place = rows_.own_place(change.row);
      if (place != PartitionedEncodings::kAbsent) problem.rows.set_coefficient(place, change.after, cost_);
    }
    for (const Row row : step.sleepers) {
      if (rows_.own_place(row) != PartitionedEncodings::kAbsent) problem.rows.put_to_sleep(rows_.own_place(row));
    }
  }
  const std::vector<Row> missing = columns_.missing(std::array{std::span<const Row>(changed)});
  if (!columns_.has_room_for(missing.size())) apply_cached(steps);
  for (std::span<const Row> rest = missing; !rest.empty();) {
    rest = rest.subspan(columns_.load(rest));
    if (!columns_.has_room_for(rest.size())) apply_cached(steps);
    if (after_batch) after_batch(1 - static_cast<double>(rest.size()) / static_cast<double>(missing.size()));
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
  const std::size_t padded = round_up(columns_.places().size(), kMaxLanes);
  const bool narrowed = columns_.places().size() < rows_.own_rows().size();
  const std::size_t even = round_up(divide_up(padded + 1, thread_count()), kMaxLanes);
  const auto runs = runs_of(padded, std::min(kUpdatedRows, even));
  parallel_for(runs.size(), [&](std::size_t run) {
    for (std::size_t s = 0; s < steps.size(); ++s) {
      SmoRows& rows = problems_[steps[s].problem].rows;
      if (narrowed) {
        rows.apply(ready[s], runs[run], columns_.places());
      } else {
        rows.apply(ready[s], runs[run]);
      }
    }
  });
}

}  // namespace imk

// The three parts of a round of SmoRounds: choosing working sets, improving them, and updating the outputs.
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/simd.hpp"
#include "pipeline/training/smo/smo_rounds.hpp"

namespace imk {
namespace {

// The rows that one task updates. Their part of the columns stays in the CPU's cache from problem to problem.
constexpr std::size_t kUpdatedRows = 512;
constexpr std::size_t kBlockValuesPerThread = 1 << 20;

struct Nomination {
  std::size_t problem = 0;
  Nominees nominees;

  static auto fields(auto& self) { return std::tie(self.problem, self.nominees); }
};

// A problem's next working set. If it is empty, the problem is finished, or else its shrunk rows must be checked again.
struct Choice {
  std::size_t problem = 0;
  std::vector<Row> members;
  bool finished = false;
  Verdict verdict;

  static auto fields(auto& self) { return std::tie(self.problem, self.members, self.finished, self.verdict); }
};

// A row of a kernel block is sent as these header fields, followed by its kernel values.
enum BlockRowHead : std::size_t { kProblem, kMember, kResidual, kHeadFloats };

std::size_t block_row_floats(std::size_t members) { return kHeadFloats + round_up(members, kMaxLanes); }

template <class Record>
std::vector<Record> records_in(const mpi::NodeRelay::Parts& parts) {
  std::vector<Record> records;
  for (const auto part : parts) unpack_onto(records, part);
  return records;
}

}  // namespace

Indices SmoRounds::solving_ranks(const Indices& subset) const {
  Indices ranks;
  for (const std::size_t p : subset) ranks.push_back(problems_[p].solving_rank);
  return sorted_set(std::move(ranks));
}

// Gathers the nominees of each problem on its solving rank. Each node merges and trims its nominees before sending.
std::vector<Nominees> SmoRounds::gather_nominees() {
  std::vector<Nomination> local(open_.size());
  parallel_for(open_.size(), [&](std::size_t i) {
    Problem& problem = problems_[open_[i]];
    local[i] = {open_[i], problem.rows.nominate(rows_.local_rows(), problem.call)};
  });
  std::vector<Bytes> outgoing(job_.world.size());
  for (const Nomination& nomination : local)
    pack_onto(outgoing[problems_[nomination.problem].solving_rank], nomination);
  const auto merged = [&](const mpi::NodeRelay::Parts& parts) {
    std::map<std::size_t, Nominees> by_problem;
    for (const auto& [p, subset] : records_in<Nomination>(parts)) by_problem[p].add(subset);
    Bytes bytes;
    for (auto& [p, nominees] : by_problem) {
      nominees.trim(problems_[p].call.wanted);
      pack_onto(bytes, Nomination{p, std::move(nominees)});
    }
    return bytes;
  };
  std::vector<Nominees> nominees(problems_.size());
  const auto arrived = relay_.send_to_few({outgoing.begin(), outgoing.end()}, solving_ranks(open_), merged);
  for (const auto& [p, subset] : records_in<Nomination>(arrived)) nominees[p].add(subset);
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
  const Bytes local = pack_all(choices);
  for (Choice& choice : records_in<Choice>(relay_.allgather(local))) {
    Problem& problem = problems_[choice.problem];
    problem.members = std::move(choice.members);
    problem.finished = choice.finished;
    problem.verdict = choice.verdict;
    if (problem.members.empty()) problem.share_done = 1;
  }
  std::erase_if(open_, [&](std::size_t p) { return problems_[p].members.empty(); });
}

// Computes this rank's rows of the kernel blocks of some problems, and sends the rows to the solving ranks.
mpi::NodeRelay::Parts SmoRounds::exchange_blocks(const Indices& subset) {
  std::vector<BlockRequest> requests;
  std::vector<Indices> local_members(subset.size());
  Indices sizes(job_.world.size()), starts;
  for (std::size_t i = 0; i < subset.size(); ++i) {
    const Problem& problem = problems_[subset[i]];
    const auto place_of = [&](std::size_t member) { return rows_.local_index(problem.members[member]); };
    Indices& local = local_members[i];
    for (std::size_t member = 0; member < problem.members.size(); ++member) {
      if (place_of(member) != PartitionedEncodings::kAbsent) local.push_back(member);
    }
    std::sort(local.begin(), local.end(), [&](std::size_t a, std::size_t b) { return place_of(a) < place_of(b); });
    BlockRequest& request = requests.emplace_back();
    request = {
        .kernel = problem.kernel, .columns = problem.members, .stride = block_row_floats(problem.members.size())};
    for (const std::size_t member : local) request.places.push_back(place_of(member));
    starts.push_back(sizes[problem.solving_rank]);
    sizes[problem.solving_rank] += local.size() * request.stride;
  }

  mpi::NodeRelay::Parts outgoing;
  block_rows_.resize(sizes.size());
  for (std::size_t rank = 0; rank < sizes.size(); ++rank) {
    block_rows_[rank].resize(sizes[rank]);
    outgoing.push_back(std::as_bytes(std::span(block_rows_[rank])));
  }
  for (std::size_t i = 0; i < subset.size(); ++i) {
    const Problem& problem = problems_[subset[i]];
    if (local_members[i].empty()) continue;
    float* head = block_rows_[problem.solving_rank].data() + starts[i];
    requests[i].out = head + kHeadFloats;
    for (std::size_t r = 0; r < local_members[i].size(); ++r, head += requests[i].stride) {
      head[kProblem] = static_cast<float>(i);
      head[kMember] = static_cast<float>(local_members[i][r]);
      head[kResidual] = problem.rows.residual(requests[i].places[r], problem.call.level);
    }
  }
  columns_.fill(requests);
  return relay_.send_to_few(outgoing, solving_ranks(subset));
}

std::vector<SmoRounds::Step> SmoRounds::improve_blocks() {
  std::vector<std::span<const Row>> sets;
  for (const std::size_t p : open_) sets.emplace_back(problems_[p].members);
  columns_.prepare(sets);

  const Dataset& dataset = source_.workspace().dataset;
  std::vector<Step> steps;
  for (Indices waiting = open_; !waiting.empty();) {
    // In one exchange, a rank receives one block for each of its threads, or more if they fit the CPU's cache.
    Indices subset, blocks_at(job_.world.size()), values_at(job_.world.size());
    std::erase_if(waiting, [&](std::size_t p) {
      const std::size_t rank = problems_[p].solving_rank;
      const std::size_t threads = job_.rank_threads[rank];
      values_at[rank] += problems_[p].members.size() * problems_[p].members.size();
      if (++blocks_at[rank] > threads && values_at[rank] > threads * kBlockValuesPerThread) return false;
      subset.push_back(p);
      return true;
    });
    std::vector<SmoBlock> blocks(subset.size());
    for (const auto part : exchange_blocks(subset)) {
      const auto* end = reinterpret_cast<const float*>(part.data() + part.size());
      for (const auto* head = reinterpret_cast<const float*>(part.data()); head != end;) {
        const auto i = static_cast<std::size_t>(head[kProblem]), member = static_cast<std::size_t>(head[kMember]);
        const Problem& problem = problems_[subset[i]];
        blocks[i].resize(problem.members.size());
        blocks[i].kernel[member] = head + kHeadFloats;
        blocks[i].residuals[member] = head[kResidual];
        blocks[i].signs[member] = dataset.has_label(rows_.images()[problem.members[member]], problem.label) ? 1 : -1;
        head += block_row_floats(problem.members.size());
      }
    }
    Indices local = first_indices(subset.size());
    std::erase_if(local, [&](std::size_t i) { return !problems_[subset[i]].state; });
    const std::size_t first = steps.size();
    steps.resize(first + local.size());
    parallel_for(local.size(), [&](std::size_t k) {
      Problem& problem = problems_[subset[local[k]]];
      steps[first + k] = step_of(subset[local[k]], problem.state->improve(problem.members, blocks[local[k]]));
    });
  }
  return steps;
}

void SmoRounds::apply_steps(const std::vector<Step>& local_steps, const std::function<void(double)>& after_batch) {
  const Bytes local = pack_all(local_steps);
  auto steps = records_in<Step>(relay_.allgather(local));
  std::sort(steps.begin(), steps.end(), [](const Step& a, const Step& b) { return a.problem < b.problem; });
  std::vector<Row> changed;
  for (const Step& step : steps) {
    Problem& problem = problems_[step.problem];
    problem.call = step.call;
    problem.active_rows = step.active_rows;
    problem.stale = problem.stale || columns_.held_rows() < rows_.size();
    problem.share_done = step.share_done;
    for (const Change& change : step.changes) {
      changed.push_back(static_cast<Row>(change.row));
      const std::uint32_t place = rows_.local_index(change.row);
      if (place != PartitionedEncodings::kAbsent) problem.rows.set_coefficient(place, change.after);
    }
    for (const Row row : step.shrunk_rows) {
      if (rows_.local_index(row) != PartitionedEncodings::kAbsent) problem.rows.shrink_row(rows_.local_index(row));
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

// Applies the changes whose kernel columns are cached, and leaves the other changes in `steps`.
void SmoRounds::apply_cached(std::vector<Step>& steps) {
  std::vector<std::vector<ColumnChange>> ready(steps.size());
  for (std::size_t s = 0; s < steps.size(); ++s) {
    std::erase_if(steps[s].changes, [&](const Change& change) {
      const auto row = static_cast<Row>(change.row);
      const Problem& problem = problems_[steps[s].problem];
      const float* column = columns_.column(row, problem.kernel);
      if (column == nullptr) return false;
      ready[s].push_back({column, change.before, change.after});
      columns_.touch(row, /*likely_again=*/change.after != 0 && !problem.rows.costs().is_reached_by(change.after));
      return true;
    });
  }
  const std::size_t padded = round_up(columns_.places().size(), kMaxLanes);
  const bool narrowed = columns_.places().size() < rows_.local_rows().size();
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

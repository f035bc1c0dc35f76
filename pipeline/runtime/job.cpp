#include "pipeline/runtime/job.hpp"

#include <fmt/format.h>

#include <numeric>
#include <opencv2/core/utility.hpp>

#include "io/error.hpp"
#include "io/system/input_memory.hpp"
#include "io/system/machine.hpp"
#include "io/text/text.hpp"
#include "pipeline/arrays/eigenvalues.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/simd.hpp"
#include "pipeline/runtime/progress.hpp"

namespace imk {
namespace {

struct RankFacts {
  std::int64_t instruction_sets;
  double memory, shared_memory;
  std::size_t node, threads, cores;
};

}  // namespace

void prepare_process() {
  catch_stop_signals();
  unpin_this_thread();
}

double journal_bytes(double memory, double ranks) {
  constexpr double kMostBytes = 64 << 20, kMostShare = 1.0 / 32;
  return std::min(kMostBytes, kMostShare * memory / ranks);
}

double row_relay_bytes(double memory, double shared_memory, double ranks) {
  constexpr double kMostBytesPerRank = 16 << 20, kMostShare = 1.0 / 64, kMostSharedShare = 1.0 / 16;
  return std::min({kMostBytesPerRank * ranks, kMostShare * memory, kMostSharedShare * shared_memory});
}

Job::Job(mpi::World& ranks, const Options& options)
    : world(ranks),
      timers(ranks, {"index", "extract", "cluster", "select", "gram", "svm", "baseline", "report"}, io::bytes_read),
      task_counter(ranks),
      hooks(ranks),
      node_threads(ranks.nodes()),
      memory(options.memory > 0 ? options.memory : io::memory_limit()),
      shared_memory(mpi::shared_memory_room()),
      checkpoint_seconds(options.checkpoint_seconds) {
  if (const std::size_t launched = io::launched_ranks(); launched > 1 && world.size() == 1) {
    throw io::InputError(
        "the launcher started {} ranks, but MPI has not joined them, so each would do all the work. Use the launcher "
        "of {}, or give srun --mpi=pmix or --mpi=pmi2. For separate jobs, start each with 'mpirun -n 1' or 'srun -n 1'",
        launched, mpi::library_version());
  }
  set_thread_count(options.threads > 0 ? options.threads : static_cast<std::size_t>(world.cores()));
  if (world.shares_cores()) unpin_threads();
  cv::setNumThreads(0);
  make_eigen_reproducible();
  std::int64_t common_sets = ~std::int64_t{0};
  const RankFacts local{available_instruction_sets(),           memory, shared_memory, world.node(), thread_count(),
                        static_cast<std::size_t>(world.cores())};
  for (const RankFacts& rank : world.allgather(std::vector{local})) {
    common_sets &= rank.instruction_sets;
    memory = std::min(memory, rank.memory);
    shared_memory = std::min(shared_memory, rank.shared_memory);
    if (rank.node == world.node()) busy_cores += static_cast<double>(std::min(rank.threads, rank.cores));
    rank_threads.push_back(rank.threads);
    node_threads[rank.node] += static_cast<double>(rank.threads);
  }
  const double ranks_per_node = static_cast<double>(world.size()) / static_cast<double>(world.nodes());
  relay_ = std::make_unique<mpi::NodeRelay>(world, row_relay_bytes(memory, shared_memory, ranks_per_node));
  use_instruction_sets(common_sets);
  io::limit_input_memory(memory, world.node_size());
  world.use_relay(relay_.get());
  world.for_each = std::bind_front(&Job::run_on_threads, this);
}

Job::~Job() {
  world.use_relay(nullptr);
  world.for_each = mpi::Communicator::serial_loop;
}

void Job::warn_of_idle_cores() const {
  constexpr double kFewCores = 4;
  const double in_masks = static_cast<double>(world.node_size()) * world.cores();
  const double given = std::max(in_masks, io::allotted_cores(world.node_size()));
  if (given < kFewCores || 2 * busy_cores >= given) return;
  const bool pinned = busy_cores == in_masks;
  warn(fmt::format("this job uses {:.0f} of the {:.0f} cores that it has on a node; {}", busy_cores, given,
                   pinned ? "its ranks are pinned to those, so start more ranks, or use 'mpirun --bind-to none' or "
                            "'srun --cpus-per-task'"
                          : "raise --threads, or start more ranks"));
}

void Job::run_on_threads(const std::string& title, std::size_t count, const mpi::Communicator::Work& work) {
  constexpr std::size_t kTasksPerThread = 256;
  Progress progress(*this, title, world.allreduce_sum(count));
  const auto runs = runs_of(count, 1 + count / (kTasksPerThread * thread_count()));
  parallel_for(runs.size(), [&](std::size_t run) {
    for (std::size_t row = runs[run].first; row < runs[run].last; ++row) work(row);
    progress.advance(runs[run].size());
  });
  progress.finish();
}

void Job::note(const std::string& message) const {
  if (world.is_root()) io::say(stderr, fmt::format("[{:6.1f} s] {}\n", timers.elapsed(), io::printable(message)));
}

void Job::warn(const std::string& message) const { note("warning: " + message); }

std::optional<mpi::Timers::Scope> Job::time(std::string_view stage, bool brief) {
  if (thread_number() != 0) return std::nullopt;
  return std::make_optional<mpi::Timers::Scope>(timers, stage, brief);
}

std::size_t Job::journal_bytes() const {
  return static_cast<std::size_t>(imk::journal_bytes(memory, static_cast<double>(world.node_size())));
}

double Job::threads() const { return std::accumulate(node_threads.begin(), node_threads.end(), 0.0); }

Reduction Job::reduction() const {
  return [this](std::span<std::int64_t> values) { world.allreduce_sums(values); };
}

}  // namespace imk

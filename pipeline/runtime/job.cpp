#include "pipeline/runtime/job.hpp"

#include <fmt/format.h>

#include <atomic>
#include <csignal>
#include <numeric>
#include <opencv2/core/utility.hpp>

#include "io/machine.hpp"
#include "pipeline/arrays/eigenvalues.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/simd.hpp"

namespace imk {
namespace {

std::atomic<bool> stop_asked = false;

struct RankFacts {
  std::int64_t instruction_sets;
  double memory, shared_memory;
  std::size_t node, threads;
};

}  // namespace

void catch_stop_signals() {
  for (const int signal : {SIGUSR1, SIGTERM, SIGINT}) {
    struct sigaction action {};
    action.sa_handler = [](int /*signal*/) { stop_asked = true; };
    action.sa_flags = SA_RESTART | (signal == SIGINT ? static_cast<int>(SA_RESETHAND) : 0);  // a second Ctrl-C kills
    sigaction(signal, &action, nullptr);
  }
  std::signal(SIGXFSZ, SIG_IGN);  // a file size limit then fails the write, like a full disk
}

void stop_if_asked() {
  if (stop_asked) throw Stopped();
}

double journal_bytes(double memory, double ranks) {
  constexpr double kMostBytes = 64 << 20, kMostShare = 1.0 / 32;
  return std::min(kMostBytes, kMostShare * memory / ranks);
}

Job::Job(mpi::World& ranks, const Options& options)
    : world(ranks),
      timers(ranks, {"index", "extract", "cluster", "select", "gram", "svm", "report"}, io::bytes_read),
      turns(ranks),
      hooks(ranks),
      node_threads(ranks.nodes()),
      memory(options.memory > 0 ? options.memory : io::memory_limit()),
      shared_memory(mpi::shared_memory_room()),
      checkpoint_seconds(options.checkpoint_seconds) {
  set_thread_count(options.threads > 0 ? options.threads : static_cast<std::size_t>(world.cores()));
  cv::setNumThreads(0);
  make_eigen_reproducible();
  std::int64_t shared_sets = ~std::int64_t{0};
  const RankFacts own{available_instruction_sets(), memory, shared_memory, world.node(), thread_count()};
  for (const RankFacts& rank : world.all_gather(std::vector{own})) {
    shared_sets &= rank.instruction_sets;
    memory = std::min(memory, rank.memory);
    shared_memory = std::min(shared_memory, rank.shared_memory);
    rank_threads.push_back(rank.threads);
    node_threads[rank.node] += static_cast<double>(rank.threads);
  }
  use_instruction_sets(shared_sets);
}

void Job::note(const std::string& message) const {
  if (world.is_root()) fmt::print(stderr, "[{:6.1f} s] {}\n", timers.elapsed(), message);
}

void Job::warn(const std::string& message) const { note("warning: " + message); }

io::Notify Job::notifier() const {
  return [this](const std::string& message) { warn(message); };
}

std::optional<mpi::Timers::Scope> Job::time(std::string_view stage) {
  if (thread_number() != 0) return std::nullopt;
  return std::make_optional<mpi::Timers::Scope>(timers, stage);
}

std::size_t Job::journal_bytes() const {
  return static_cast<std::size_t>(imk::journal_bytes(memory, static_cast<double>(world.node_size())));
}

double Job::threads() const { return std::accumulate(node_threads.begin(), node_threads.end(), 0.0); }

Reduction Job::reduction() const {
  return [this](std::span<std::int64_t> values) { world.sum(values); };
}

}  // namespace imk

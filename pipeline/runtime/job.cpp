#include "pipeline/runtime/job.hpp"

#include <fmt/format.h>

#include <atomic>
#include <csignal>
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
  double memory;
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

Job::Job(mpi::World& ranks, const Options& options)
    : world(ranks),
      timers(ranks, {"index", "extract", "cluster", "select", "gram", "svm", "report"}),
      turns(ranks),
      hooks(ranks),
      node_threads(ranks.nodes()),
      memory(options.memory > 0 ? options.memory : io::memory_limit()),
      checkpoint_seconds(options.checkpoint_seconds) {
  set_thread_count(options.threads > 0 ? options.threads : static_cast<std::size_t>(world.cores()));
  cv::setNumThreads(0);
  make_eigen_reproducible();
  std::int64_t shared_sets = ~std::int64_t{0};
  const RankFacts own{available_instruction_sets(), memory, world.node(), thread_count()};
  for (const RankFacts& rank : world.all_gather(std::vector{own})) {
    shared_sets &= rank.instruction_sets;
    memory = std::min(memory, rank.memory);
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

Reduction Job::reduction() const {
  return [this](std::span<std::int64_t> values) { world.sum(values); };
}

}  // namespace imk

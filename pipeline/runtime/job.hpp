#pragma once

#include <optional>
#include <string>

#include "io/corpus/entry.hpp"
#include "mpi/communicator/serialization.hpp"
#include "mpi/world/node_counter.hpp"
#include "mpi/world/node_relay.hpp"
#include "mpi/world/timers.hpp"
#include "mpi/world/world.hpp"
#include "pipeline/arrays/exact_sum.hpp"
#include "pipeline/options/options.hpp"
#include "pipeline/runtime/outlook.hpp"
#include "pipeline/runtime/stop.hpp"
#include "pipeline/runtime/test_hooks.hpp"

namespace imk {

// Before MPI starts: signals, and the cores that OpenMP has narrowed.
void prepare_process();

// What the journal of each rank holds before it writes, whatever the time, on a node with this memory and these ranks.
double journal_bytes(double memory, double ranks);

// The most shared memory in which such a node pools the rows that its ranks send.
double row_relay_bytes(double memory, double shared_memory, double ranks);

// What every stage works with: the ranks and their threads, the log, and the clocks.
class Job {
 public:
  // Collective. Sets the thread count, and picks the best instruction set that every rank has.
  Job(mpi::World& ranks, const Options& options);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  // These print on the first rank only.
  void note(const std::string& message) const;
  void warn(const std::string& message) const;
  [[nodiscard]] io::Notify notifier() const;

  // Counts time for `stage` while the result lives. On any thread but the main one, it does nothing.
  [[nodiscard]] std::optional<mpi::Timers::Scope> time(std::string_view stage, bool brief = false);

  [[nodiscard]] Reduction reduction() const;
  [[nodiscard]] std::size_t journal_bytes() const;
  // Of all ranks.
  [[nodiscard]] double threads() const;

  // If it uses far fewer than it was given, on the first rank's node.
  void warn_of_idle_cores() const;

  mpi::World& world;
  mpi::Timers timers;
  mpi::NodeCounter task_counter;  // for the one TaskQueue that is in use
  TestHooks hooks;
  Indices rank_threads;
  std::vector<double> node_threads;  // of all the ranks of each node
  double memory;                     // bytes a node
  double shared_memory;              // of those, what the ranks of a node can hold together
  double checkpoint_seconds;
  double busy_cores = 0;   // of this node: its ranks' threads, as far as their masks have cores for them
  std::string activity;    // such as "fold 2", before each progress line
  std::string phase;       // the title of the Progress that is under way
  io::Path progress_file;  // for 'imk status'; empty for none
  double last_line = 0;    // when progress was last shown, in seconds of the job
  Outlook outlook;         // on the first rank

 private:
  void run_on_threads(const std::string& title, std::size_t count, const mpi::Communicator::Work& work);

  std::unique_ptr<mpi::NodeRelay> relay_;
};

}  // namespace imk

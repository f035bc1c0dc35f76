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

// Call before MPI starts. Installs the signal handlers, and undoes OpenMP's pinning of the main thread.
void prepare_process();

// The most bytes that one rank's journal buffers, on a node with this memory and this many ranks.
double journal_bytes(double memory, double ranks);

// The most shared memory that a node's relay uses to combine the messages of its ranks.
double row_relay_bytes(double memory, double shared_memory, double ranks);

// What every stage works with: the ranks and their threads, the log, and the clocks.
class Job {
 public:
  // Collective. Sets the thread count, and picks the best instruction set that every rank has.
  Job(mpi::World& ranks, const Options& options);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  // These two print on the root only.
  void note(const std::string& message) const;
  void warn(const std::string& message) const;

  // Counts time for `stage` while the result lives. Does nothing on any thread but the main one.
  [[nodiscard]] std::optional<mpi::Timers::Scope> time(std::string_view stage, bool brief = false);

  [[nodiscard]] Reduction reduction() const;  // sums integers over all ranks
  [[nodiscard]] std::size_t journal_bytes() const;
  [[nodiscard]] double threads() const;  // summed over all ranks

  // Warns if the job uses less than half of the cores that it was given on the root's node.
  void warn_of_idle_cores() const;

  mpi::World& world;
  mpi::Timers timers;
  mpi::NodeCounter task_counter;  // for the one TaskQueue that is in use
  TestHooks hooks;
  Indices rank_threads;
  std::vector<double> node_threads;  // for each node, the threads of all its ranks
  double memory;                     // bytes per node
  double shared_memory;              // the part of `memory` that a node's ranks can share
  double checkpoint_seconds;
  double busy_cores = 0;  // this node's threads that have a core in their affinity masks
  bool warned_of_mixed_cpus = false;
  std::string gpu;         // the name of this rank's GPU, once the job has started it
  std::string activity;    // such as "fold 2", before each progress line
  std::string phase;       // the title of the Progress that is under way
  io::Path progress_file;  // for 'imk status'; empty for none
  double last_line = 0;    // when progress was last shown, in seconds of the job
  Outlook outlook;         // used on the root only

 private:
  void run_on_threads(const std::string& title, std::size_t count, const mpi::Communicator::Work& work);

  std::unique_ptr<mpi::NodeRelay> relay_;
};

}  // namespace imk

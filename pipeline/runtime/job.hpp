#pragma once

#include <optional>
#include <string>

#include "io/bytes.hpp"
#include "io/corpus/entry.hpp"
#include "mpi/node_counter.hpp"
#include "mpi/timers.hpp"
#include "mpi/world.hpp"
#include "pipeline/arrays/exact_sum.hpp"
#include "pipeline/options/options.hpp"
#include "pipeline/runtime/stop.hpp"
#include "pipeline/runtime/test_hooks.hpp"

namespace imk {

// Before MPI starts: signals, and the cores that OpenMP has narrowed.
void prepare_process();

// What the journal of each rank holds before it writes, whatever the time, on a node with this memory and these ranks.
double journal_bytes(double memory, double ranks);

// What every stage works with: the ranks and their threads, the log, and the clocks.
class Job {
 public:
  // Collective. Sets the thread count, and picks the best instruction set that every rank has.
  Job(mpi::World& ranks, const Options& options);

  // These print on the first rank only.
  void note(const std::string& message) const;
  void warn(const std::string& message) const;
  [[nodiscard]] io::Notify notifier() const;

  // Counts time for `stage` while the result lives. On any thread but the main one, it does nothing.
  [[nodiscard]] std::optional<mpi::Timers::Scope> time(std::string_view stage);

  [[nodiscard]] Reduction reduction() const;
  [[nodiscard]] std::size_t journal_bytes() const;
  // Of all ranks.
  [[nodiscard]] double threads() const;

  // Collective. Gives every rank the first rank's values.
  template <class... Values>
  void share(Values&... values) const {
    if (world.size() == 1) return;
    io::Bytes packed;
    if (world.is_root()) (io::append(packed, values), ...);
    world.broadcast(packed);
    std::span<const std::byte> rest = packed;
    if (!world.is_root()) (io::take(rest, values), ...);
  }

  // Collective. Gives every rank the values of all ranks, in rank order.
  template <class Value>
  [[nodiscard]] std::vector<Value> pool(std::vector<Value> own) const {
    return world.size() == 1 ? std::move(own) : io::unpack_all<Value>(world.all_gather(io::pack_all(own)));
  }
  // Collective. The same for the first rank alone.
  template <class Value>
  [[nodiscard]] std::vector<Value> collect(std::vector<Value> own) const {
    return world.size() == 1 ? std::move(own) : io::unpack_all<Value>(world.send(io::pack_all(own), {0}));
  }

  // If it uses far fewer than it was given, on the first rank's node.
  void warn_of_idle_cores() const;

  mpi::World& world;
  mpi::Timers timers;
  mpi::NodeCounter turns;  // for the one TaskQueue that is in use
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
};

}  // namespace imk

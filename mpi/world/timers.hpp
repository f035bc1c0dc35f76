#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "mpi/world/world.hpp"

namespace imk::mpi {

struct StageTiming {
  std::string name;
  double seconds = 0;  // on the slowest rank
  // Seconds outside collectives, over the ranks.
  double min_work_seconds = 0, mean_work_seconds = 0, max_work_seconds = 0;
  double communication_seconds = 0;  // mean over the ranks
  // A rank's peak resident size when it last left the stage: the maximum and the sum over the ranks.
  double peak_memory_bytes = 0, total_memory_bytes = 0;
  double bytes_read = 0;  // over all ranks
};

// Measures the time, memory and input of each stage. Scopes nest, and time counts only for the innermost scope.
class Timers {
 public:
  // `bytes_read` gives this rank's total so far.
  Timers(World& world, std::vector<std::string> stages, std::function<double()> bytes_read);

  class Scope {
   public:
    // A `brief` scope reads only the clock, and leaves memory and input to the enclosing scope.
    Scope(Timers& timers, std::string_view stage, bool brief = false);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { timers_.enter(outer_, brief_); }

   private:
    Timers& timers_;
    std::size_t outer_;
    bool brief_;
  };

  [[nodiscard]] double elapsed() const { return now() - start_; }
  // Collective.
  [[nodiscard]] std::vector<StageTiming> over_ranks() const;

 private:
  struct Tally {
    double seconds = 0, communication = 0, memory = 0, bytes_read = 0;
  };
  void enter(std::size_t stage, bool brief);

  World& world_;
  std::vector<std::string> names_;
  std::vector<Tally> tallies_;  // one more than names_, for time outside every stage
  std::function<double()> bytes_read_;
  std::size_t current_;
  double start_, since_, communication_since_, read_since_;
};

}  // namespace imk::mpi

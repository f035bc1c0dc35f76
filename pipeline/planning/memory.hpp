#pragma once

#include "pipeline/planning/plan.hpp"

// Estimates of a run's memory on one node, and of its disk space, in bytes. They add up the estimates that each phase
// declares next to its own code.
namespace imk {

struct MemoryNeeds {
  MemoryNeeds(const Workload& work, const Plan& plan);

  // The minimum memory, with a safety margin. Shared libraries are left out, since the system can drop their pages.
  [[nodiscard]] double least() const;
  [[nodiscard]] double least_to_extract() const;
  // The peak of the shared memory on a node.
  [[nodiscard]] double shared() const;
  // What is left for a phase's caches, so that `peak` stays within the job's memory.
  [[nodiscard]] double room_for(const Memory& phase) const;
  // The sum of the ranks' resident sizes, with the margin and the libraries.
  [[nodiscard]] double peak() const;

  struct Part {
    std::string name;
    double bytes = 0;
  };
  using Parts = std::vector<Part>;
  struct Phase {
    std::string name;
    Memory memory;
  };

  // What makes up the peak, the largest part first.
  [[nodiscard]] Parts parts() const;

  Memory tuning, solving;

 private:
  // The peak during one phase, including the margin and as much cache as fits.
  [[nodiscard]] double peak_in(const Memory& phase) const;
  [[nodiscard]] const Phase& largest_phase() const;

  Parts resident_parts_;  // memory that is held in every phase
  double resident_ = 0;
  std::vector<Phase> phases_;
  double always_shared_, libraries_, available_;
};

// The most bytes that the run folder holds, checkpoints aside.
double disk_needed(const Workload& work, const Plan& plan);
// The bytes of checkpoints, which a run skips if the disk is short of space.
double checkpoint_disk(const Workload& work, const Plan& plan);

}  // namespace imk

#pragma once

#include "pipeline/planning/plan.hpp"

// What a run needs in all, in bytes. Memory is for one node. Each phase states its own part, beside its allocations.
namespace imk {

struct MemoryNeeds {
  MemoryNeeds(const Workload& work, const Plan& plan);

  // What the job must have, with a margin. The libraries' pages are left out, since the kernel can drop them.
  [[nodiscard]] double least() const;
  [[nodiscard]] double least_to_extract() const;
  // The most that the ranks of a node hold together at one time.
  [[nodiscard]] double shared() const;
  // What is left for a phase's caches, so that `peak` stays within the job's memory.
  [[nodiscard]] double room_for(const Memory& phase) const;
  // The sum of the ranks' resident sizes, with the margin and the libraries.
  [[nodiscard]] double peak() const;

  // What makes up the peak, the largest first.
  using Parts = std::vector<std::pair<std::string, double>>;
  [[nodiscard]] Parts parts() const;

  Memory tuning, solving;

 private:
  using Phase = std::pair<std::string, Memory>;
  // With the margin, and the caches that there is room for.
  [[nodiscard]] double peak_in(const Memory& phase) const;
  [[nodiscard]] const Phase& largest_phase() const;

  Parts resident_parts_;  // held throughout
  double resident_ = 0;
  std::vector<Phase> phases_;
  double always_shared_, libraries_, available_;
};

// The most bytes that the run folder holds, checkpoints aside.
double disk_needed(const Workload& work, const Plan& plan);
// Checkpoints, which are left out where the disk is short.
double checkpoint_disk(const Workload& work, const Plan& plan);

}  // namespace imk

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

  double resident;  // held throughout: the index, the shards' catalog, decision values, and each thread's buffers
  Memory clustering, tuning, solving;
  Memory finishing;  // the held-out images' decisions, the model and the report

 private:
  double always_shared_, libraries_, available_;
};

// The most bytes that the run folder holds, checkpoints aside.
double disk_needed(const Workload& work, const Plan& plan);
// Checkpoints, which are left out where the disk is short.
double checkpoint_disk(const Workload& work, const Plan& plan);

}  // namespace imk

#pragma once

#include "pipeline/stages/planning/plan.hpp"

// What a run needs in all, in bytes. Memory is for one node. Each phase states its own part, beside its allocations.
namespace imk {

// Held throughout: the index, the shards' catalog, decision values, and each thread's buffers.
double resident_memory(const Workload& work);

// Bytes that the job must have on a node, without the libraries' pages, which the kernel can drop.
double memory_needed(const Workload& work, const Plan& plan);
// What it will take where more is there.
double peak_memory(const Workload& work, const Plan& plan);
// The most bytes that the run folder holds, checkpoints aside.
double disk_needed(const Workload& work, const Plan& plan);
// Checkpoints, which are left out where the disk is short.
double checkpoint_disk(const Workload& work, const Plan& plan);

}  // namespace imk

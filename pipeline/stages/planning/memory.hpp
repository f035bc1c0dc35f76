#pragma once

#include "pipeline/stages/planning/plan.hpp"

// What a run needs, in bytes. Memory is for one node.
namespace imk {

// Held throughout: the index, the shards' catalog, decision values, and each thread's buffers.
double resident_memory(const Workload& work);
// Held beside that by one phase at a time.
double clustering_memory(const Workload& work);
double tuning_memory(const Workload& work, std::size_t sample);
double solver_memory(const Workload& work, const Plan& plan);

// Bytes that the job must have on a node, without the libraries' pages, which the kernel can drop.
double memory_needed(const Workload& work, const Plan& plan);
// What it will take where more is there: the working-set solver then solves several classes at once.
double peak_memory(const Workload& work, const Plan& plan);
// The most bytes that the run folder holds, checkpoints aside.
double disk_needed(const Workload& work, const Plan& plan);
// Checkpoints, which are left out where the disk is short.
double checkpoint_disk(const Workload& work, const Plan& plan);
// A guess at the largest active set of a class, and at the support vectors of all classes together.
double likely_active_set(double train);
double likely_support(double train);

}  // namespace imk

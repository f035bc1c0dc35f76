#pragma once

#include "pipeline/training/solvers/solver.hpp"

// Estimates of the memory, disk space and time of tuning under a plan.
namespace imk {

Memory tuning_memory(const Workload& run, const Plan& plan);
double tuning_checkpoint_disk(const Workload& run, const Plan& plan);
// Adds the time of one fit whose tuning sample has `sample` images.
void add_tuning_effort(const Workload& work, const Plan& plan, double sample, const Speeds& speeds, Effort& effort);

}  // namespace imk

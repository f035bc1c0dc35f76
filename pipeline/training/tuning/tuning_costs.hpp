#pragma once

#include "pipeline/training/solvers/solver.hpp"

// What tuning takes under a plan.
namespace imk {

Memory tuning_memory(const Workload& run, const Plan& plan);
double tuning_checkpoint_disk(const Workload& run, const Plan& plan);
// For one fit, with this many images in its sample.
void add_tuning_effort(const Workload& work, const Plan& plan, double sample, const Speeds& speeds, Effort& effort);

}  // namespace imk

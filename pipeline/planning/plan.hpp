#pragma once

#include "io/run_folder/run_directory.hpp"
#include "pipeline/training/solvers/solver.hpp"

// Chooses a run's solver and tuning sample, and checks before the run starts that the work is feasible.
namespace imk {

// Takes what the options say, and fills in "auto" from the size of the corpus.
Plan choose_plan(const Workload& work);
// Throws InputError if there would be far more centers than descriptors to make them from.
void check_centers(const Workload& work);
// Throws InputError if the run does not fit its disk.
void check_disk(const Workload& work, const Plan& plan, const io::RunDirectory& run);
// The solver, whether it is exact, and any sampling, in words.
std::string describe_plan(const Workload& work, const Plan& plan);

// Only for the root. Returns the plan that the run folder records under `key`, or else chooses and records a new plan.
Plan recorded_plan(const Job& job, const io::RunDirectory& run, const Workload& work, const io::Key& key);

}  // namespace imk

#pragma once

#include "io/run_folder/run_directory.hpp"
#include "pipeline/training/solvers/solver.hpp"

namespace imk {

// Takes what the options say, and fills in "auto" from the size of the corpus.
Plan choose_plan(const Workload& work);
// Throws InputError if there would be far more centers than descriptors to make them from.
void check_centers(const Workload& work);
// Throws InputError if the run does not fit its disk.
void check_disk(const Workload& work, const Plan& plan, const io::RunDirectory& run);
// The solver, whether it is exact, and any sampling, in words.
std::string describe_plan(const Workload& work, const Plan& plan);

// For the first rank. The plan that the run recorded for these images and options, or else a new one, which it records.
Plan recorded_plan(const Job& job, const io::RunDirectory& run, const Workload& work, const io::Key& key);

}  // namespace imk

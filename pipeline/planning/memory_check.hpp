#pragma once

#include "pipeline/planning/plan.hpp"

// Refuses work that does not fit in memory. Each remedy in a message has been checked against the estimate.
namespace imk {

// A message that says what the plan needs and what to change. Empty if the plan fits.
std::string memory_problem(const Workload& work, const Plan& plan);
// Throws `memory_problem` as an InputError, unless it is empty.
void check_memory(const Workload& work, const Plan& plan);
// Throws InputError if extraction alone does not fit.
void check_extraction_memory(const Workload& work);

}  // namespace imk

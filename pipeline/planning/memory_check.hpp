#pragma once

#include "pipeline/planning/plan.hpp"

// Refusing work that does not fit. Each remedy that is named has been tried on the estimate.
namespace imk {

// If the plan does not fit, what is needed and what to change; else empty.
std::string memory_problem(const Workload& work, const Plan& plan);
// Throws that as an InputError.
void check_memory(const Workload& work, const Plan& plan);
// Likewise for extraction alone.
void check_extraction_memory(const Workload& work);

}  // namespace imk

#pragma once

#include "io/text/json.hpp"
#include "pipeline/planning/plan.hpp"
#include "pipeline/planning/speeds.hpp"

// How long a run will take.
namespace imk {

// By the stages' names.
io::Json stage_seconds(const Workload& work, const Plan& plan, const Speeds& speeds);
double total_seconds(const io::Json& stages);
// Of each fit in turn.
std::vector<double> fit_seconds(const Workload& work, const Plan& plan, const Speeds& speeds);

}  // namespace imk

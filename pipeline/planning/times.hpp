#pragma once

#include "io/text/json.hpp"
#include "pipeline/planning/plan.hpp"
#include "pipeline/planning/speeds.hpp"

// How long a run will take.
namespace imk {

// The seconds of each stage, as an object keyed by the stage's name.
io::Json stage_seconds(const Workload& work, const Plan& plan, const Speeds& speeds);
// The time that 'imk predict RUN' takes for all stored images.
double labelling_seconds(const Workload& work, const Plan& plan, const Speeds& speeds);
double total_seconds(const io::Json& stages);
// The seconds of each fit.
std::vector<double> fit_seconds(const Workload& work, const Plan& plan, const Speeds& speeds);

}  // namespace imk

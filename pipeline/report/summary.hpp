#pragma once

#include <string>

#include "io/json.hpp"
#include "io/run_directory.hpp"

// What the commands print about a run, from its files alone.
namespace imk {

// Accuracy beside the majority baseline, each class's recall, and time per stage.
std::string run_summary(const io::RunDirectory& run);
// For the commands that leave no results.
std::string stage_summary(const io::RunDirectory& run);

// "exact" or "approximate", and whether it converged, from results.json.
std::string solution_kind(const io::Json& results);

}  // namespace imk

#pragma once

#include <string>

#include "io/run_folder/run_directory.hpp"
#include "io/text/json.hpp"

// What the commands print about a run, from its files alone.
namespace imk {

// The figures beside the baselines, those of each class, and time per stage.
std::string run_summary(const io::RunDirectory& run);
// For the commands that leave no results.
std::string stage_summary(const io::RunDirectory& run);

// A table of the `classes` of results.json, or of fields like those.
std::string class_lines(const io::Json& results);

// "exact" or "approximate", and whether it converged, from results.json.
std::string solution_kind(const io::Json& results);

}  // namespace imk

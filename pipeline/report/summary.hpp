#pragma once

#include <string>

#include "io/run_folder/run_directory.hpp"
#include "io/text/json.hpp"

// What the commands print about a run, from its files alone.
namespace imk {

// The metrics beside the baselines, the metrics of each class, and the time of each stage.
std::string run_summary(const io::RunDirectory& run);
// The time of each stage and the list of output files, for commands that compute no results.
std::string stage_summary(const io::RunDirectory& run);

// A table of the `classes` of results.json, or of any object with a field of that form.
std::string class_lines(const io::Json& results);

// "exact" or "approximate", with a remark if the solver did not converge.
std::string solution_kind(const io::Json& results);

}  // namespace imk

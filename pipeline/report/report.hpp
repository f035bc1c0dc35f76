#pragma once

#include "io/run_folder/run_directory.hpp"

namespace imk {

// Writes report.html and figures/, from the run's result files alone.
void write_report(const io::RunDirectory& run);

// For a folder whose results an earlier release computed. It leaves the results and any report on them as they are, and
// otherwise writes a short report from results.json. Returns what the user should be told.
std::string report_on_earlier_results(const io::RunDirectory& run);

}  // namespace imk

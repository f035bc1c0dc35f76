#pragma once

#include "io/run_folder/run_directory.hpp"

namespace imk {

// Writes report.html and figures/, from the run's result files alone.
void write_report(const io::RunDirectory& run);

// For a folder whose results an earlier release computed. Keeps those results and their report, or writes a short
// report from results.json if there is none. Returns a notice for the user.
std::string report_on_earlier_results(const io::RunDirectory& run);

}  // namespace imk

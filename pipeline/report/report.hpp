#pragma once

#include "io/run_directory.hpp"

namespace imk {

// Writes report.html and figures/, from the run's result files alone.
void write_report(const io::RunDirectory& run);

}  // namespace imk

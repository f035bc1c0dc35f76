#pragma once

#include "io/run_folder/run_directory.hpp"
#include "pipeline/report/html.hpp"

namespace imk {

// The report's section on a sweep, with the paper's table I and figures 7 to 9, which are also saved in figures/.
// `details` is the field "sweep" of details.json.
Html sweep_section(const io::RunDirectory& run, const io::Json& details);

}  // namespace imk

#pragma once

#include "pipeline/report/html.hpp"

// The parts of the report that a user decides from, made of results.json and details.json.
namespace imk {

// The headline figures, the baseline, the classes, the curves, and the figures by a column.
Html figures_section(const io::Json& results, const io::Json& details, const io::Path& figure_folder);
// How many independent images those rest on.
Html groups_section(const io::Json& results, const io::Json& details, const io::Path& figure_folder);

}  // namespace imk

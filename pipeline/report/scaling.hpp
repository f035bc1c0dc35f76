#pragma once

#include <string>
#include <vector>

#include "io/system/files.hpp"

namespace imk {

// 'imk scaling': compares the timings of `runs`. Writes scaling.csv, scaling.txt and a plot of each measure into
// `folder`, and returns the table.
std::string write_scaling_study(const std::vector<std::string>& runs, const io::Path& folder, bool weak);

}  // namespace imk

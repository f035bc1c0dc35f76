#pragma once

#include "io/run_folder/run_directory.hpp"

namespace imk {

// 'imk compare': two runs' accuracies on their common held-out images, which are paired by content and labels. A
// difference is the second run's value minus the first run's. Throws InputError if the runs have no common image.
io::Json compare_runs(const io::RunDirectory& first, const io::RunDirectory& second);
// Formats the result of `compare_runs` as text.
std::string comparison_text(const io::Json& comparison);

}  // namespace imk

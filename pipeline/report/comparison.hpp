#pragma once

#include "io/run_folder/run_directory.hpp"

namespace imk {

// Two runs' accuracies on the held-out images that they share, which are paired by their bytes and labels. Differences
// are the second's less the first's. Throws InputError if they share none.
io::Json compare_runs(const io::RunDirectory& first, const io::RunDirectory& second);
// The same for a reader.
std::string comparison_text(const io::Json& comparison);

}  // namespace imk

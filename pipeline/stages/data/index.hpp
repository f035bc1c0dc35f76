#pragma once

#include "io/run_directory.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// Only the first rank holds entries; on the others they are empty.

// Collective. Gives labelled entries their content hashes, reading only files that changed since the run's index was
// stored, and stores it anew.
void update_index(Job& job, const io::RunDirectory& run, const std::vector<std::string>& corpus, const Options& options,
                  io::Entries& entries);

// Collective. The run's index, if it is sound and was made with these options.
std::optional<io::Entries> stored_index(Job& job, const io::RunDirectory& run, const std::vector<std::string>& corpus,
                                        const Options& options);

}  // namespace imk

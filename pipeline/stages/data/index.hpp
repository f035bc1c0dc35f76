#pragma once

#include "io/run_directory.hpp"
#include "pipeline/stages/runtime/job.hpp"

namespace imk {

// Collective. Lists the corpus, the ranks sharing the work, and applies --limit. Reads no image.
io::Entries list_inputs(Job& job, const std::vector<std::string>& corpus, const Options& options, bool needs_labels);

// Collective. Gives labelled entries their content hashes, reading only files that changed since the run's index was
// stored, and stores it anew.
void update_index(Job& job, const io::RunDirectory& run, const std::vector<std::string>& corpus, const Options& options,
                  io::Entries& entries);

// Collective. The run's index, if it is sound and was made with these options.
std::optional<io::Entries> stored_index(Job& job, const io::RunDirectory& run, const std::vector<std::string>& corpus,
                                        const Options& options);

}  // namespace imk

#pragma once

#include "io/corpus/corpus.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// Collective. Lists the corpus, the ranks sharing the work, and applies --limit. Reads no image. Only the first rank
// gets the result.
io::Corpus list_inputs(Job& job, const std::vector<std::string>& corpus, const Options& options, bool needs_labels);

// Collective. The first rank gives the entries, and gets them with the present state of their files.
io::Entries with_file_states(Job& job, io::Entries entries);

}  // namespace imk

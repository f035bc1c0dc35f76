#pragma once

#include "io/corpus/entry.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// Collective. Lists the corpus, the ranks sharing the work, and applies --limit. Reads no image. Only the first rank
// gets the entries.
io::Entries list_inputs(Job& job, const std::vector<std::string>& corpus, const Options& options, bool needs_labels);

}  // namespace imk

#pragma once

#include "pipeline/model/describer.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// Collective. The describer for a corpus, of which each rank gives its own entries. The first rank reads the network,
// if there is one, and keeps it in `network`. Throws InputError if it cannot be used. `stored_bands` is the count of
// bands that an earlier job found, or 0.
Describer make_describer(Job& job, const Options& options, const io::Entries& entries, std::size_t stored_bands,
                         NetworkFiles& network);

}  // namespace imk

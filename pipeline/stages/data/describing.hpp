#pragma once

#include "pipeline/model/describer.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// Collective. The describer for a corpus, whose entries the first rank gives. That rank reads the network, if there is
// one, and keeps it in `network`. Throws InputError if it cannot be used.
Describer make_describer(Job& job, const Options& options, const io::Entries& entries, NetworkFiles& network);

}  // namespace imk

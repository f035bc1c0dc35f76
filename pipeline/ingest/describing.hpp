#pragma once

#include "pipeline/model/describer.hpp"
#include "pipeline/options/config.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// Collective. The describer for a corpus, of which each rank gives its block of the entries. Unless there are
// `known_bands`, the images of `sample` give the count of bands. The root reads the network, if there is one, and keeps
// it in `network`. Throws InputError if the network cannot be used, or cannot be right.
Describer make_describer(Job& job, const Options& options, const io::Entries& entries, const io::Entries& sample,
                         std::size_t known_bands, NetworkFiles& network);

}  // namespace imk

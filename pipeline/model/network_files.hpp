#pragma once

#include "pipeline/features/network/engine.hpp"
#include "pipeline/options/options.hpp"

namespace imk {

// The network that the options name, with any files of weights that lie beside it; none if they use no network.
// Throws InputError.
NetworkFiles read_network(const Options& options);

}  // namespace imk

#pragma once

#include "pipeline/features/network/engine.hpp"
#include "pipeline/options/options.hpp"

namespace imk {

// Reads the ONNX file that the options name, with any weight files beside it. Empty if no feature uses a network.
// Throws InputError.
NetworkFiles read_network(const Options& options);

}  // namespace imk

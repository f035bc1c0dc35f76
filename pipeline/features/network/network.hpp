#pragma once

#include "pipeline/features/extractor.hpp"

namespace imk {

// The cells and pooled vectors of a network's outputs, from one forward pass an image. Throws std::invalid_argument for
// a network that it cannot use, and then lists the network's inputs and outputs.
std::unique_ptr<Extractor> make_network_extractor(const ExtractorSettings& settings);

}  // namespace imk

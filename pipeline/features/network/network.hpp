#pragma once

#include "pipeline/features/extractor.hpp"

namespace imk {

// Extracts the cells and pooled vectors of a network's outputs, with one forward pass per image. For an unusable
// network it throws std::invalid_argument, with a message that lists the network's inputs and outputs.
std::unique_ptr<Extractor> make_network_extractor(const ExtractorSettings& settings);

}  // namespace imk

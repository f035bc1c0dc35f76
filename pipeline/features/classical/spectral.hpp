#pragma once

#include "pipeline/features/extractor.hpp"

namespace imk {

// On a grid of cells, for every band: its mean, its deviation, and the root mean square of its gradient.
std::unique_ptr<Extractor> make_spectral_extractor(const ExtractorSettings& settings);

}  // namespace imk

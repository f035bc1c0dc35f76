#pragma once

#include "pipeline/training/fit.hpp"

namespace imk {

// Collective. Gathers the fit's support, and writes it and all else that prediction needs as a model. Feature types
// without weight are left out. The first rank gives the network.
void write_final_model(Fit& fit, NetworkFiles network, const io::Path& path);

}  // namespace imk

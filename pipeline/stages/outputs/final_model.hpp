#pragma once

#include "pipeline/stages/fitting/fit.hpp"

namespace imk {

// Collective. Gathers the fit's support, and writes it and all else that prediction needs as a model.
void write_final_model(Fit& fit, const io::Path& path);

}  // namespace imk

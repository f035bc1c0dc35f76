#pragma once

#include "pipeline/training/svms.hpp"

namespace imk {

// Collective. Gathers the support of the SVMs on the root, and gives the root all that prediction needs except for the
// network. Feature types without weight are left out. `result` must have its tuning and its confidence.
Model make_model(const FitContext& fit, KernelSources& kernels, const Svms& svms, const FitResult& result);

}  // namespace imk

#pragma once

#include "pipeline/training/svms.hpp"

namespace imk {

// Collective. Gathers the support vectors and returns the model, without its network, on the root. Feature types of
// weight 0 are left out. `result.tuning` and `result.confidence` must be set.
Model make_model(const FitContext& fit, KernelSources& kernels, const Svms& svms, const FitResult& result);

}  // namespace imk

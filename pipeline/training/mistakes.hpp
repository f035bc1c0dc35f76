#pragma once

#include "pipeline/training/svms.hpp"

namespace imk {

// Collective. The mistakes of which the fit is surest, worst first, and at most one of a unit. For sets and bags, the
// surest right example of a few classes follows. They are stored, so that a later report need not read the support
// again. `result` must have its tuning, its decisions and its confidence.
std::vector<ExplainedImage> explain_mistakes(const FitContext& fit, KernelSources& kernels, const Svms& svms,
                                             const FitResult& result);

}  // namespace imk

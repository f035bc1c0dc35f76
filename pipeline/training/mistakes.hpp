#pragma once

#include "pipeline/training/svms.hpp"

namespace imk {

// Collective. Returns the most confident mistakes on the test images, worst first, with at most one from each group of
// linked images. For sets and bags, the most confident correct example of a few classes follows. The result is stored,
// so that a later report need not read the support images again.
// `result.tuning`, `result.decisions` and `result.confidence` must be set.
std::vector<ExplainedImage> explain_mistakes(const FitContext& fit, KernelSources& kernels, const Svms& svms,
                                             const FitResult& result);

}  // namespace imk

#pragma once

#include "pipeline/training/svms.hpp"
#include "pipeline/training/tuning/tune.hpp"

namespace imk {

// Collective. The fourth step of a fit: fits the probabilities, the familiarity and the threshold. All three use
// held-out decision values of training images. The SVMs, discriminative centers, weights and sigma behind those values
// were fitted without those images. Clustering, the screening of feature types and the C of nystrom may have seen them.
Confidence calibrate(const FitContext& fit, KernelSources& kernels, const Tuning& tuning, const NestedTuning& nested,
                     const Svms& svms);

}  // namespace imk

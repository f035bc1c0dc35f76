#pragma once

#include "pipeline/training/svms.hpp"
#include "pipeline/training/tuning/tune.hpp"

namespace imk {

// Collective. The fourth step of a fit: its probabilities, its familiarity and its threshold. All three are fitted to
// held-out decision values of training images, from SVMs, centers, weights, a sigma and a cost that were chosen without
// those images.
Confidence calibrate(const FitContext& fit, KernelSources& kernels, const Tuning& tuning, const NestedTuning& nested,
                     const Svms& svms);

}  // namespace imk

#pragma once

#include "pipeline/training/tuning/cross_validation.hpp"

namespace imk {

struct TuningResult {
  Tuning tuning;
  NestedTuning nested;  // empty unless calibration needs it
};

// Collective. The second step of a fit: chooses the kernel weights, sigma and C. An update takes them from its model.
TuningResult tune(const FitContext& fit, KernelSources& kernels);

}  // namespace imk

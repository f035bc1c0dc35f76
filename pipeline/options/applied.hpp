#pragma once

#include "pipeline/options/options.hpp"

namespace imk {

// What only a run can say about its options.
struct RunTraits {
  bool has_images = true, draws_folds = true, has_landmarks = false, has_deep_images = false;
};

// Those of `settings` that have a value, and a say in the results of any of the options that they stand for.
Settings applied_settings(Settings settings, const std::vector<Options>& all, const RunTraits& run);

}  // namespace imk

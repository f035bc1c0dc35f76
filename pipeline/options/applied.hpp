#pragma once

#include "pipeline/options/config.hpp"

namespace imk {

// What only a run can say about its options.
struct RunTraits {
  bool has_images = true, draws_folds = true, has_landmarks = false, has_deep_images = false;
};

// Those of `settings` that have a value, and a say in the results of any of the options that they stand for.
Settings applied_settings(Settings settings, const std::vector<Options>& all, const RunTraits& run);
// The options that this command was given and that have no say in its results. Throws InputError for one that no corpus
// could give a say.
Settings idle_options(const Config& config, const std::vector<Options>& all, const RunTraits& run);

}  // namespace imk

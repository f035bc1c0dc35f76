#pragma once

#include "pipeline/options/config.hpp"

// Finds which options affect a run's results, for the report and for warnings.
namespace imk {

// The facts about a run, beyond its options, that decide whether an option has an effect.
struct RunTraits {
  bool has_images = true, draws_folds = true, has_landmarks = false, has_deep_images = false;
};

// The `settings` that have a value, and affect the results under at least one of `all`, the settings of a sweep.
Settings applied_settings(Settings settings, const std::vector<Options>& all, const RunTraits& run);
// The options that this command was given, but that do not affect its results. Throws InputError for an option that
// could have no effect on any corpus.
Settings ineffective_options(const Config& config, const std::vector<Options>& all, const RunTraits& run);

}  // namespace imk

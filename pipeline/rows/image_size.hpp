#pragma once

#include "io/corpus/entry.hpp"
#include "pipeline/options/config.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// Collective; each rank gives its own entries. Settles the preset for files of sets, or --image-size where the preset
// waits for it, and logs the choice.
void fit_preset_to_images(Job& job, const io::Entries& entries, const io::ImageReading& reading, Config& config);

// Collective. Warns where most images are far longer than a network's input of this width over height.
void warn_of_squeezing(const Job& job, const io::Entries& entries, const io::ImageReading& reading, double aspect);

}  // namespace imk

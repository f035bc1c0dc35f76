#pragma once

#include "io/corpus/entry.hpp"
#include "pipeline/options/config.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// `sample` comes from sample_by_file_size.

// Collective; each rank gives its block of the entries. Chooses the preset for files of sets, or --image-size where the
// preset waits for it, and logs the choice.
void fit_preset_to_inputs(Job& job, const io::Entries& entries, const io::Entries& sample,
                          const io::ImageReading& reading, Config& config);

// Warns if most images are far longer than a network's input, whose width over its height is `aspect`, or 0 for none.
void warn_of_squeezing(const Job& job, const io::Entries& sample, const io::ImageReading& reading, double aspect);

}  // namespace imk

#pragma once

#include "io/run_folder/run_directory.hpp"
#include "pipeline/model/describer.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// Collective. Gives the describer the bases in which it stores cells or sets, if it needs any. The run folder keeps
// them, so that its shards stay valid as inputs and labels are added. `inherited` are the bases of a model that the run
// updates, or null. If the bases had to be fitted, returns this rank's shards of the images that were described for it.
std::vector<io::Shard> survey_bases(Job& job, const io::RunDirectory& run, const io::Entries& inputs,
                                    const Bases* inherited, Describer& describer);

}  // namespace imk

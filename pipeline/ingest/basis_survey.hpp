#pragma once

#include "io/run_folder/run_directory.hpp"
#include "pipeline/model/describer.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// Collective. Gives the describer the principal components to which it reduces descriptor sets. This basis is fitted on
// a sample of the training sets, without labels. The run folder keeps it while it would not change much, so that adding
// sets leaves the shards valid.
void survey_basis(Job& job, const io::RunDirectory& run, const io::Entries& sets, Describer& describer);

// Bytes per node that survey_basis needs for descriptors of this width.
double survey_memory(double width, double nodes, double ranks_per_node, double threads);

}  // namespace imk

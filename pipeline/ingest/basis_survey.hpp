#pragma once

#include "io/run_folder/run_directory.hpp"
#include "pipeline/model/describer.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// Collective. Gives a describer that reduces sets its basis. That is found without labels, in a sample of the training
// sets, and stays with the run folder while it would not change much, so that added sets leave the shards valid.
void survey_basis(Job& job, const io::RunDirectory& run, const io::Entries& sets, Describer& describer);

// Bytes a node, meanwhile.
double survey_memory(double width, double nodes, double ranks_per_node, double threads);

}  // namespace imk

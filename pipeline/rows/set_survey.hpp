#pragma once

#include "io/run_directory.hpp"
#include "pipeline/model/describer.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// Collective. Gives a describer that reduces sets its basis. That is found without labels, in a sample of the training
// sets, and stays with the run folder for as long as most of that sample does, so added sets leave the shards valid.
void settle_basis(Job& job, const io::RunDirectory& run, const io::Entries& sets, Describer& describer);

// Bytes a node, meanwhile.
double survey_memory(double width, double nodes, double ranks_per_node, double threads);

}  // namespace imk

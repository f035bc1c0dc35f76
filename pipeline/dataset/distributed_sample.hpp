#pragma once

#include "pipeline/arrays/targets.hpp"
#include "pipeline/evaluation/stratified_sample.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// Collective. Each rank gives the labels and keys of its stretch of the images, and gets the positions of the whole
// sample among them all. The labels are below `classes`.
Indices distributed_sample(const Job& job, const Targets& labels, std::size_t classes,
                           std::span<const std::uint64_t> keys, const Sampling& how);

}  // namespace imk

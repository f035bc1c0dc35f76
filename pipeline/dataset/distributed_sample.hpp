#pragma once

#include "pipeline/arrays/targets.hpp"
#include "pipeline/evaluation/stratified_sample.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// Collective. Draws a stratified sample. Each rank passes the labels and hashes of its block of the images, and gets
// the global indices of the whole sample. The labels are below `classes`.
Indices distributed_sample(const Job& job, const Targets& labels, std::size_t classes,
                           std::span<const std::uint64_t> keys, const Sampling& how);

}  // namespace imk

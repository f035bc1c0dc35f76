#pragma once

#include "pipeline/model/machines.hpp"
#include "pipeline/rows/block_source.hpp"
#include "pipeline/runtime/row_router.hpp"

namespace imk {

// Collective. Images x the machines' classes, in even shares. The first rank gives the machines. The images are
// spread over the ranks, a wave at a time, and the support vectors among `train` pass by them.
SpreadRows decide(BlockSource& source, Images images, Images train, const KernelTerms& terms, const Machines& machines);

// Collective. The first rank gives the machines, and every rank gets their support, as images of the dataset.
Indices support_images(const Job& job, Images train, const Machines& machines);

// Bytes that it takes on a node, beside the support's items.
double deciding_memory(const Workload& work, double images);

}  // namespace imk

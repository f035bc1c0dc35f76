#pragma once

#include "pipeline/model/machines.hpp"
#include "pipeline/rows/block_source.hpp"

namespace imk {

// Collective. Images x the machines' classes. The first rank gives the machines and gets the result. The images are
// spread over the ranks, a wave at a time, and the support vectors among `train` pass by them.
Matrix decide(BlockSource& source, const Indices& images, const Indices& train, const KernelTerms& terms,
              const Machines& machines);

// Collective. The first rank gives the machines, and every rank gets their support, as images of the dataset.
Indices support_images(const Job& job, const Indices& train, const Machines& machines);

// Bytes that it takes on a node, beside the support's items.
double deciding_memory(const Workload& work, double images);

}  // namespace imk

#pragma once

#include "pipeline/gram/kernel_source.hpp"
#include "pipeline/model/svm_set.hpp"
#include "pipeline/runtime/distributed_matrix.hpp"

namespace imk {

// Collective. Images x the svms' classes, in even shares. The first rank gives the svms. The images are
// spread over the ranks, a wave at a time, and the support vectors among `train` pass by them.
DistributedMatrix decide(KernelSource& source, Images images, Images train, const KernelTerms& terms,
                         const SvmSet& svms);

// Collective. The first rank gives the svms, and every rank gets their support, as images of the dataset.
Indices support_images(const Job& job, Images train, const SvmSet& svms);

// Bytes that it takes on a node, beside the support's encodings.
double deciding_memory(const Workload& work, double images);

}  // namespace imk

#pragma once

#include "pipeline/gram/kernel_source.hpp"
#include "pipeline/model/svm_set.hpp"
#include "pipeline/runtime/distributed_matrix.hpp"

namespace imk {

// Collective. The decision values, images x classes, in even blocks of rows. Only the root's `svms` are read. Each wave
// of images is partitioned over the ranks, and the support vectors among `train` are sent to all ranks in pieces.
DistributedMatrix decide(KernelSource& source, Images images, Images train, const KernelTerms& terms,
                         const SvmSet& svms);

// Collective. Broadcasts the support vectors of the root's `svms`, as image numbers of the dataset.
Indices support_images(const Job& job, Images train, const SvmSet& svms);

// Bytes per node that `decide` needs, beside the encodings of the support vectors.
double deciding_memory(const Workload& work, double images);

}  // namespace imk

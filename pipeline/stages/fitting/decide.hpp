#pragma once

#include "pipeline/model/machines.hpp"
#include "pipeline/stages/fitting/block_source.hpp"

namespace imk {

// Collective. Images x the machines' classes, on every rank. The images meet only the support vectors among `train`.
Matrix decide(BlockSource& source, const Indices& images, const Indices& train, const KernelTerms& terms,
              const Machines& machines);

}  // namespace imk

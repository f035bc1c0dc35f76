#pragma once

#include "pipeline/dataset/dataset.hpp"
#include "pipeline/model/describer.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// Some images with the descriptors that they have before any basis.
struct DescribedGroup {
  Contents contents;
  std::vector<Description> descriptions;
};

struct BasisFit {
  Bases bases;
  Contents sample;  // the hashes of the inputs that it was fitted on, ascending
  // The sampled images that this rank described, so that no network need see them again. Empty for sets.
  std::vector<DescribedGroup> described;
};

// Collective. The training inputs on which bases are to be fitted. Each rank passes its block of the inputs.
io::Entries sample_for_bases(const Job& job, const io::Entries& inputs, const Describer& describer);
// Collective. Fits a basis for each type that takes one, without labels. Fits none if no image of `sample` is usable.
BasisFit fit_bases(Job& job, const io::Entries& sample, const Describer& describer);

// Bytes per node that fit_bases needs.
double basis_fit_memory(const Job& job, const Describer& describer);

}  // namespace imk

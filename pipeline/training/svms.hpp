#pragma once

#include "pipeline/training/kernel_sources.hpp"

// The third step of a fit: an SVM for each class, and their decision values. All functions are collective.
namespace imk {

struct Svms {
  std::vector<Solution> solutions;  // one for each center set; filled in only on the root
  SvmSummary summary;
  // Whether decision values are kernel expansions over support vectors, as in tuning. False for nystrom's linear SVMs.
  bool are_dual = true;
  io::Key key;  // of the stored solutions
};

Svms train_svms(const FitContext& fit, KernelSources& kernels, const Tuning& tuning);
// Computes and stores the Gram matrices that `train_svms` will need, if the solver uses whole matrices.
void prepare_svms(const FitContext& fit, KernelSources& kernels, const Tuning& tuning);

// Returns the decision values, test images x classes.
DistributedMatrix decide_test_images(const FitContext& fit, KernelSources& kernels, const Tuning& tuning,
                                     const Svms& svms);
io::Key decisions_key(const FitContext& fit, const Svms& svms);

// Trains under `plan` on the tuning sample without one inner fold. Returns on the root the decision values of that
// fold's images, in the order of the sample. The result is not stored.
Matrix decide_inner_fold(const FitContext& fit, KernelSources& kernels, const Tuning& tuning, const Plan& plan,
                         int fold);

}  // namespace imk

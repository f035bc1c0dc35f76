#pragma once

#include "pipeline/training/kernel_sources.hpp"

// The third step of a fit: an SVM for each class, and their decision values. All functions are collective.
namespace imk {

struct Svms {
  std::vector<Solution> solutions;  // for each center set; they are empty on all ranks but the root
  SvmSummary summary;
  // Whether a decision value is a sum over support vectors and nothing else, as it is for tuning's SVMs.
  bool are_dual = true;
  io::Key key;  // of the stored solutions
};

Svms train_svms(const FitContext& fit, KernelSources& kernels, const Tuning& tuning);
// Stores what the solver can compute ahead of `train_svms`, for a later job.
void prepare_svms(const FitContext& fit, KernelSources& kernels, const Tuning& tuning);

// Test images x classes.
DistributedMatrix decide_test_images(const FitContext& fit, KernelSources& kernels, const Tuning& tuning,
                                     const Svms& svms);
io::Key decisions_key(const FitContext& fit, const Svms& svms);

// Trains under another plan on the tuning sample without one inner fold, and gives the root the decision values of that
// fold's images, in the order of the sample. Nothing is stored.
Matrix judge_inner_fold(const FitContext& fit, KernelSources& kernels, const Tuning& tuning, const Plan& plan,
                        int fold);

}  // namespace imk

#pragma once

#include "pipeline/training/solvers/solver.hpp"
#include "pipeline/training/tuning/grid_decisions.hpp"
#include "pipeline/training/tuning/inner_folds.hpp"

// The SVMs that tuning trains on its inner folds, by batched SMO. Their held-out values go to a GridDecisions.
namespace imk {

// The kernels with which the SVMs of some inner folds are trained.
struct FoldKernels {
  std::vector<int> folds;
  KernelTerms layers;           // the layers that `mixes` refer to
  std::vector<LayerMix> mixes;  // grid point p has mix p / costs.size()
};

struct InnerSvms {
  const Indices& images;
  // Each image's inner fold. An image with kNoInnerFold is never trained on.
  const std::vector<int>& folds;
  const Indices& classes;
  KernelTerms layers;
  std::vector<FoldKernels> kernels;  // one shared by all folds, or one per fold with discriminative centers
  std::vector<double> costs;
  double rare_cost = 0;
  io::Key key;  // a hash of the members above, for checkpoints
};

// Collective. Trains the SVMs without each fold, and delivers that fold's decision values to `decisions`.
void solve_inner_folds(KernelSource& source, const InnerSvms& svms, const Plan& plan, GridDecisions& decisions);

// Posted decision values are delivered once there are about this many, which bounds the buffers.
constexpr std::size_t kValuesInTransit = 1 << 20;

}  // namespace imk

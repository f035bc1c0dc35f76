#pragma once

#include "pipeline/training/solvers/solver.hpp"
#include "pipeline/training/tuning/grid_decisions.hpp"
#include "pipeline/training/tuning/inner_folds.hpp"

// The SVMs that tuning trains on its inner folds, by batched SMO. Their held-out values go to a GridDecisions.
namespace imk {

// The kernels by which some folds are judged.
struct FoldKernels {
  std::vector<int> folds;
  KernelTerms layers;           // those that the mixes need
  std::vector<LayerMix> mixes;  // grid point p has mix p / costs.size()
};

struct InnerSvms {
  const Indices& images;
  // Of each image: an inner fold, or kInnerFolds for one that is judged by SVMs trained on all the inner folds.
  const std::vector<int>& folds;
  const Indices& classes;
  KernelTerms layers;
  std::vector<FoldKernels> kernels;  // one for all folds, unless they have centers of their own
  std::vector<double> costs;
  io::Key key;  // names all of this
};

// Collective.
void judge_inner_folds(KernelSource& source, const InnerSvms& svms, const Plan& plan, GridDecisions& decisions);

// The most held-out values that are on their way at once.
constexpr std::size_t kValuesInTransit = 1 << 20;

}  // namespace imk

#pragma once

#include "pipeline/stages/fitting/block_source.hpp"
#include "pipeline/stages/fitting/machines.hpp"

namespace imk {

// The SVMs of `classes`, each against the rest of the training images.
struct SvmProblem {
  const Dataset& dataset;
  const Indices& train;
  Indices classes;
  KernelTerms terms;
  // The same kernel, as a mix of layers that the block source may still hold from tuning.
  KernelTerms layers;
  LayerMix mix;
  double cost = 1;
  std::size_t landmarks = 0;
  std::uint64_t seed = 0;
  double spare_memory = 0;  // bytes a node that a solver may fill

  [[nodiscard]] std::vector<int> labels() const { return pick(dataset.labels, train); }
  // Throws if a class of `solved` has no hard margin.
  [[nodiscard]] Machines machines(const Indices& solved, const std::vector<Svm>& svms) const;
};

// Every solver is collective, and its result does not depend on the ranks or threads.
using Solver = Machines (*)(BlockSource& source, const SvmProblem& problem);

// Exact: the whole Gram matrix on every node, and libsvm.
Machines solve_gathered(BlockSource& source, const SvmProblem& problem);
// Exact: libsvm on each class's active set, and margins from all ranks.
Machines solve_working_set(BlockSource& source, const SvmProblem& problem);
// Approximate: kernel rows against landmarks, spread over the ranks.
Machines solve_with_landmarks(BlockSource& source, const SvmProblem& problem);

Solver solver_for(SolverKind kind);

// Memory for one class's active set of this size.
double active_set_bytes(std::size_t members);

}  // namespace imk

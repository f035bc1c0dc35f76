#pragma once

#include <functional>
#include <vector>

#include "pipeline/arrays/targets.hpp"

namespace imk {

struct WeightProblem {
  std::vector<Matrix> grams;  // of the same images, one for each kernel
  Targets labels;
  std::vector<int> folds;  // the search is quickest if these ascend
  double cost = 1;
  bool balanced = false;             // every class counts alike
  bool prefers_few_kernels = false;  // because their values take most of the time
  // If the folds have different kernels: for each fold, the positions in `grams` of the kernels to be weighted.
  std::vector<Indices> grams_of_folds;
};

// Weights for the sum of the kernels, which add up to 1. They minimize the cross-entropy of held-out images under
// least-squares SVMs, which unlike accuracy is smooth, and still tells kernels apart when nearly every image is right.
// A prior pulls the weights toward the kernels that do well by themselves, and fades as the images grow. A kernel that
// knows nothing, or has hardly any share, gets exactly 0. `between_steps` may throw, to stop the search.
std::vector<double> learn_kernel_weights(const WeightProblem& problem, const std::function<void()>& between_steps);

// The memory of the search, with the Gram matrices; and its multiply-adds.
double kernel_weight_bytes(double images, double kernels, double threads);
double kernel_weight_operations(double images, double classes);

}  // namespace imk

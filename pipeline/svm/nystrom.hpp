#pragma once

#include <functional>
#include <tuple>
#include <vector>

#include "pipeline/arrays/exact_sum.hpp"
#include "pipeline/arrays/targets.hpp"
#include "pipeline/svm/lbfgs.hpp"

namespace imk {

struct NystromProblem {
  Matrix landmark_gram;    // m x m
  Matrix local;            // this rank's images against the landmarks, cut from the whole at a multiple of kChunkRows
  Targets labels;          // of those images
  std::size_t images = 0;  // on all ranks
  std::size_t classes = 0;
  double cost = 1;
};

struct NystromState {
  std::vector<Lbfgs> searches;  // one for each class
  std::size_t steps = 0;

  static auto fields(auto& self) { return std::tie(self.searches, self.steps); }
};

struct NystromSolution {
  Matrix coefficients;  // classes x landmarks
  std::vector<float> biases;
  bool converged = true;  // false if a class was still improving at the last step
};

constexpr std::size_t kNystromSteps = 300;  // at most

// One-against-the-rest SVMs with a squared hinge loss, whose support is the landmarks. Continues from `state`. All
// classes share each pass over the rows and its one call of `sum_over_ranks`; `after_step` may store the state.
NystromSolution solve_nystrom(const NystromProblem& problem, NystromState& state, const Reduction& sum_over_ranks,
                              const std::function<void()>& after_step = nullptr);

// Bytes that it takes on each rank, beside the rank's kernel rows.
double nystrom_bytes(double landmarks, double classes);

}  // namespace imk

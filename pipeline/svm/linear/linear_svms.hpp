#pragma once

#include "pipeline/svm/linear/near_rows.hpp"
#include "pipeline/svm/linear/preconditioner.hpp"

namespace imk {

// For each class, the weights w that minimize |w|^2 / 2 + cost * (the losses of the rows).
struct LinearProblem {
  const LinearData& data;
  const Preconditioner& preconditioner;
  Indices classes;
  double cost = 1;
  // A class is solved once a whole sweep lowers its objective by less than this fraction.
  double tolerance = 0;
};

// All that later sweeps depend on. The state is the same on every rank.
struct LinearState {
  Matrix weights;               // classes x columns; given at the start
  std::vector<double> lengths;  // of each class's last step, in multiples of its direction
  std::vector<std::uint8_t> solved;
  std::size_t sweeps = 0, steps = 0;

  [[nodiscard]] bool converged() const { return std::ranges::count(solved, 0) == 0; }
  static auto fields(auto& self) { return std::tie(self.weights, self.lengths, self.solved, self.sweeps, self.steps); }
};

constexpr std::size_t kLikelySweeps = 6, kMostSweeps = 40;

// Collective. Continues from `state`. A sweep finds each class's near rows, and takes some steps of preconditioned
// conjugate gradients on these rows alone. No class depends on another. `after_sweep` may store the state.
void solve_linear_svms(const LinearProblem& problem, LinearState& state, const std::function<void()>& after_sweep);

// The bytes that the solver takes on a rank for each class, beside the near rows.
double linear_svm_bytes(double columns);

}  // namespace imk

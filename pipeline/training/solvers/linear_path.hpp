#pragma once

#include "pipeline/gram/feature_rows.hpp"
#include "pipeline/training/solvers/solver.hpp"

// The linear SVMs of the nystrom solver, solved along a path of costs. The solving functions are collective.
namespace imk {

// The linear SVMs of a problem at one cost. Every rank has `cost`, but only the root has the other members.
struct LinearSolution {
  double cost = 0;
  Matrix weights;   // classes x columns
  Matrix held_out;  // the held-out rows x classes, from weights that did not train on them
  bool converged = true;
};

// First solves without the `held_out` rows, which must be ascending. If `problem.cost_is_open`, moves to neighboring
// costs while the loss on those rows improves. Then solves on all rows, starting from the best solution.
LinearSolution solve_along_costs(const TrainingRows& rows, const FeatureRows& features, const SvmProblem& problem,
                                 const Indices& held_out);
// Returns on the root the margin of each row (see `leads_of`), under rough SVMs that train on all rows.
std::vector<double> rough_margins(const TrainingRows& rows, const FeatureRows& features, const SvmProblem& problem);

// How many classes are solved together. The number affects no result, and keeps the solver's memory near the size of
// the feature rows.
std::size_t classes_at_once(std::size_t columns);

}  // namespace imk

#pragma once

#include "pipeline/gram/feature_rows.hpp"
#include "pipeline/training/solvers/solver.hpp"

namespace imk {

// The linear SVMs of a problem at one cost. All but the cost is on the first rank alone.
struct LinearSolution {
  double cost = 0;
  Matrix weights;   // classes x columns
  Matrix held_out;  // the held-out rows x classes, from weights that did not train on them
  bool converged = true;
};

// These are collective, and the held-out rows ascend.
//
// Solves without the held-out rows. If the problem leaves the cost open, it goes on to neighboring costs while those
// rows fare better. From the best solution it then solves on all rows.
LinearSolution solve_along_costs(const TrainingRows& rows, const FeatureRows& features, const SvmProblem& problem,
                                 const Indices& held_out);
// The leads of all rows under rough SVMs that train on them, on the first rank.
std::vector<double> rough_leads(const TrainingRows& rows, const FeatureRows& features, const SvmProblem& problem);

// The classes that advance together. Their number changes no result, and keeps what they take near the rows' own size.
std::size_t classes_at_once(std::size_t columns);

}  // namespace imk

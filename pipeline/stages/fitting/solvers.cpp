#include "pipeline/stages/fitting/solvers.hpp"

#include "pipeline/stages/fitting/tuning.hpp"

namespace imk {

Machines SvmProblem::machines(const Indices& solved, const std::vector<Svm>& svms) const {
  for (std::size_t c = 0; c < solved.size(); ++c) {
    if (!svms[c].separable) refuse_hard_margin(dataset.classes[solved[c]]);
  }
  return merge_svms(solved, svms);
}

Solver solver_for(SolverKind kind) {
  if (kind == SolverKind::kWorkingSet) return solve_working_set;
  return kind == SolverKind::kNystrom ? solve_with_landmarks : solve_gathered;
}

}  // namespace imk

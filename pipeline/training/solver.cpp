#include "pipeline/training/solver.hpp"

#include <algorithm>

#include "io/error.hpp"
#include "io/text.hpp"
#include "pipeline/options/retired.hpp"
#include "pipeline/training/tuning.hpp"

namespace imk {
namespace {

const Solver& solver_named(const std::string& name) {
  for (const auto& solver : solvers()) {
    if (solver->traits.name == name) return *solver;
  }
  throw io::InputError("--solver '{}': expected one of auto, {}", name, solver_names());
}

// Why the solver cannot serve these options; empty if it can.
std::string objection(const SolverTraits& solver, const Options& options) {
  if (options.kernel.kind == KernelKind::kMatching && !solver.indefinite_kernels) {
    return "needs a positive definite kernel, and the Matching kernel is indefinite; use --solver gathered or --kernel "
           "im";
  }
  if (std::isinf(options.costs.back()) && !solver.hard_margins) {
    return "has no hard margin; give a finite --cost or an exact solver";
  }
  return "";
}

}  // namespace

const Solver& Plan::solver() const { return solver_named(in_todays_terms("solver", solver_name)); }

int Plan::solver_number() const {
  constexpr int kOfRetiredSolver = 2;
  return is_retired("solver", solver_name) ? kOfRetiredSolver : solver().traits.number;
}

bool Plan::is_exact() const { return solver().traits.exact; }

// The best sigma shrinks as support images are added, so a small sample asks for too wide a one.
bool Plan::leans_narrow(std::size_t train) const { return spread_tuning && is_exact() && train >= 2 * tune_sample; }

Solution SvmProblem::solution(const TrainingRows& rows, const std::vector<Svm>& svms) const {
  for (std::size_t c = 0; c < svms.size(); ++c) {
    if (!svms[c].separable()) refuse_hard_margin(rows.class_names()[classes[c]]);
  }
  return {svms.empty() ? Machines() : merge_svms(classes, svms), cost};
}

double Solver::kept_items(const Workload& work, const Plan& plan) const {
  return likely_support(work, plan, work.largest_train) * work.item_bytes();
}

double Solver::solution_bytes(const Workload& work, const Plan& plan) const {
  const double listed = 2 * likely_class_support(work.largest_train, work.classes);
  return kFloatBytes * work.classes * std::min(likely_support(work, plan, work.largest_train), listed);
}

double Solver::likely_support(const Workload& work, const Plan& /*plan*/, double train) const {
  return likely_joint_support(train, work.classes);
}

std::vector<const Solver*> solvers_for(const Options& options) {
  if (!options.solver.empty()) {
    const Solver& named = solver_named(options.solver);
    const std::string why = objection(named.traits, options);
    if (!why.empty()) throw io::InputError("--solver {} {}", options.solver, why);
    return {&named};
  }
  std::vector<const Solver*> able;
  for (const auto& solver : solvers()) {
    if (objection(solver->traits, options).empty()) able.push_back(solver.get());
  }
  return able;
}

std::string solver_names() {
  std::vector<std::string> names;
  for (const auto& solver : solvers()) names.push_back(solver->traits.name);
  return io::join(names, ", ");
}

}  // namespace imk

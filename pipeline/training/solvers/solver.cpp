#include "pipeline/training/solvers/solver.hpp"

#include <algorithm>
#include <array>

#include "io/error.hpp"
#include "io/text/text.hpp"

namespace imk {

std::unique_ptr<Solver> make_gathered_solver();
std::unique_ptr<Solver> make_distributed_solver();
std::unique_ptr<Solver> make_nystrom_solver();

namespace {

// All solvers, in the order in which --solver auto tries them.
const auto& solvers() {
  static const std::array table{make_gathered_solver(), make_distributed_solver(), make_nystrom_solver()};
  return table;
}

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

const Solver& Plan::solver() const { return solver_named(solver_name); }

SolverSummary Plan::summary() const { return {solver_name, solver().traits.exact, landmarks}; }

// The best sigma shrinks as support vectors are added, so a small tuning sample overestimates sigma. This does not
// apply with landmarks, whose number is fixed.
bool Plan::far_exceeds_tuning(std::size_t train) const {
  return batched_tuning && landmarks == 0 && train >= 2 * tune_sample;
}

Solution SvmProblem::solution(const TrainingRows& rows, const std::vector<Svm>& svms) const {
  for (std::size_t c = 0; c < svms.size(); ++c) {
    if (!svms[c].separable()) refuse_hard_margin(rows.source.workspace().dataset.classes[classes[c]]);
  }
  return {svms.empty() ? SvmSet() : merge_svms(classes, svms), cost};
}

double Solver::kept_encodings(const Workload& work, const Plan& plan) const {
  return likely_support(work, plan, work.largest_train) * work.encoding_bytes();
}

double Solver::solution_bytes(const Workload& work, const Plan& plan) const {
  const double listed = 2 * likely_class_support(work.largest_train, work.classes);
  return kFloatBytes * work.classes * std::min(likely_support(work, plan, work.largest_train), listed);
}

double Solver::likely_support(const Workload& work, const Plan& /*plan*/, double train) const {
  return likely_joint_support(train, work.classes);
}

Solution solve(const TrainingRows& rows, const SvmProblem& problem) {
  const auto timer = rows.source.job().time("svm");
  return problem.plan.solver().solve(rows, problem);
}

void refuse_hard_margin(const std::string& class_name) {
  throw io::InputError(
      "--cost inf: class '{}' cannot be separated from the rest, so it has no hard margin. Give a "
      "finite --cost, or try more --centers or a smaller --sigma, and look for one image under two labels",
      class_name);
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

#pragma once

#include "pipeline/costs/effort.hpp"
#include "pipeline/model/svm_set.hpp"
#include "pipeline/results/fit_result.hpp"
#include "pipeline/training/solvers/training_rows.hpp"

// The interface of the SVM solvers, and the plan that selects one of them.
namespace imk {

class Solver;

// What a run settles before it starts.
struct Plan {
  // These members affect the results, so they depend only on the corpus and the options.
  std::string solver_name;
  std::size_t landmarks = 0, tune_sample = 0;
  bool batched_tuning = false;  // tuning computes kernel columns on demand, instead of whole Gram matrices
  // These members depend on the job: the spare bytes on a node, beyond the minimum for tuning and for the solver.
  double tuning_room = 0, solver_room = 0;

  [[nodiscard]] const Solver& solver() const;
  [[nodiscard]] SolverSummary summary() const;
  // Whether an exact fit has so many more images than its tuning sample that tuning should lean toward a narrower
  // sigma, which suits more images, and toward fewer kernels, whose values then take most of the time.
  [[nodiscard]] bool far_exceeds_tuning(std::size_t train) const;

  static auto fields(auto& self) {
    return std::tie(self.solver_name, self.landmarks, self.tune_sample, self.batched_tuning, self.tuning_room,
                    self.solver_room);
  }
};

// libsvm is the default for at most this many training images.
constexpr double kMostImagesForLibsvm = 4000;

// The SVMs of one center set, with the solver's by-products.
struct Solution : SvmSet {
  double cost = 0;  // 0 in a record from before format 4, which used the tuned cost
  // Only from a solver that validates: calibration set x classes, from SVMs that did not train on those images.
  Matrix calibration_set_values;
};

void describe(io::Like<Solution> auto& record, const auto& member) {
  constexpr bool kWritten = std::is_const_v<std::remove_reference_t<decltype(record)>>;
  std::conditional_t<kWritten, const SvmSet, SvmSet>& svms = record;
  describe(svms, member);
  member("cost", record.cost, io::Since{4});
  member("held_out", record.calibration_set_values, io::Since{4});
}

// The SVMs of `classes`, each against the rest of the rows.
struct SvmProblem {
  const Plan& plan;
  Indices classes;
  double cost = 1;
  double rare_cost = 0;       // as in SideCosts, for a solver with the hinge loss
  bool cost_is_open = false;  // a solver with another loss than tuning's may search for a better cost
  std::uint64_t seed = 0;
  // Initial coefficients for each class, which a solver may use. Empty for a cold start.
  std::vector<Svm> starts;
  Images calibration_set;  // a solver that validates holds these out at first

  // Merges `svms`, which has an SVM for each class or is empty. Throws if a class has no hard margin.
  [[nodiscard]] Solution solution(const TrainingRows& rows, const std::vector<Svm>& svms) const;
};

struct SolverTraits {
  std::string name;
  int number = 0;          // identifies the solver in keys, so it must be unique and never change
  int revision = 1;        // raise it when the solution or the checkpoints change
  double most_images = 0;  // --solver auto takes the solver up to this many training images
  bool exact = true;       // used only in messages and reports
  bool validates = false;  // first solves without the calibration set, so every fit needs such a set
  bool indefinite_kernels = false, hard_margins = true;  // the problems that the solver supports
  bool whole_gram = false;   // uses the whole Gram matrix, which can therefore be computed ahead
  bool partitioned = false;  // never gathers the Gram matrix, so tuning must not either
};

// One way to train the SVMs, with estimates of its costs. To add a solver, write its file and list it in solver.cpp.
//
// `solve` is collective. Only the root gets the SVMs, but every rank gets Solution::cost. The result must not depend on
// ranks, threads or memory. SvmSet::converged is false if the solver stopped at its limit of steps. The estimates are
// for the workload's largest fit.
class Solver {
 public:
  explicit Solver(SolverTraits solver_traits) : traits(std::move(solver_traits)) {}
  virtual ~Solver() = default;

  [[nodiscard]] virtual Solution solve(const TrainingRows& rows, const SvmProblem& problem) const = 0;
  // Stores the kernel values that can be computed ahead, for 'imk gram'.
  virtual void prepare(const TrainingRows& /*rows*/) const {}
  // The layers that the solver computes. Their rounding affects the solution, so they are part of its key.
  [[nodiscard]] virtual const KernelTerms& layers_of(const TunedKernel& kernel) const { return kernel.terms; }

  // Fills in the members of the plan that are specific to this solver, from the corpus and the options.
  virtual void complete(const Workload& /*work*/, Plan& /*plan*/) const {}
  [[nodiscard]] virtual Memory memory(const Workload& work, const Plan& plan) const = 0;
  // Bytes of encodings that stay on a node after solving, from which the support vectors are then read.
  [[nodiscard]] virtual double kept_encodings(const Workload& work, const Plan& plan) const;
  [[nodiscard]] virtual double checkpoint_disk(const Workload& work, const Plan& plan) const = 0;
  // A guess at the support vectors of all classes together, among `train` images.
  [[nodiscard]] virtual double likely_support(const Workload& work, const Plan& plan, double train) const;
  // Bytes of a fit's solution.
  [[nodiscard]] virtual double solution_bytes(const Workload& work, const Plan& plan) const;
  // Adds the time to solve for `train` images, once tuning is done.
  virtual void add_effort(const Workload& work, const Plan& plan, double train, const Speeds& speeds,
                          Effort& effort) const = 0;

  // Adds the solver's revision to the key of a solution or a checkpoint.
  [[nodiscard]] io::Key revised(const io::Key& key) const { return key.at_revision(traits.name, traits.revision); }

  const SolverTraits traits;
};

// Collective. Calls the plan's solver, and counts its time.
Solution solve(const TrainingRows& rows, const SvmProblem& problem);

[[noreturn]] void refuse_hard_margin(const std::string& class_name);

// The solver that the options name or, for auto, every solver that supports the options. Throws InputError if the named
// solver is unknown or does not support the options.
std::vector<const Solver*> solvers_for(const Options& options);
// "gathered, distributed, ...", for help and errors.
std::string solver_names();

}  // namespace imk

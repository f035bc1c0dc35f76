#pragma once

#include "pipeline/costs/effort.hpp"
#include "pipeline/model/svm_set.hpp"
#include "pipeline/results/fit_result.hpp"
#include "pipeline/training/solvers/training_rows.hpp"

namespace imk {

class Solver;

// What a run settles before it starts.
struct Plan {
  // These shape the results, so they follow from the corpus and the options alone.
  std::string solver_name;
  std::size_t landmarks = 0, tune_sample = 0;
  bool batched_tuning = false;  // it computes kernel columns as it needs them, and not whole matrices
  // These follow from the job: bytes a node that are left beyond the least that tuning and the solver need.
  double tuning_room = 0, solver_room = 0;

  [[nodiscard]] const Solver& solver() const;
  [[nodiscard]] SolverSummary summary() const;
  // Whether tuning prefers the narrower of two sigmas that are about as good, for a fit of this many images.
  [[nodiscard]] bool prefers_narrow_sigma(std::size_t train) const;

  static auto fields(auto& self) {
    return std::tie(self.solver_name, self.landmarks, self.tune_sample, self.batched_tuning, self.tuning_room,
                    self.solver_room);
  }
};

// libsvm is the default for at most this many training images.
constexpr double kMostImagesForLibsvm = 4000;

// SvmSet, with what their solver has found out on the way.
struct Solution : SvmSet {
  double cost = 0;  // 0 in a record from before format 4, whose cost is tuning's
  // From a solver that validates: the validation images x the classes, from SVMs that did not train on those images.
  Matrix validation_values;
};

void describe(io::Like<Solution> auto& record, const auto& member) {
  constexpr bool kWritten = std::is_const_v<std::remove_reference_t<decltype(record)>>;
  std::conditional_t<kWritten, const SvmSet, SvmSet>& svms = record;
  describe(svms, member);
  member("cost", record.cost, io::Since{4});
  member("held_out", record.validation_values, io::Since{4});
}

// The SVMs of `classes`, each against the rest of the rows.
struct SvmProblem {
  const Plan& plan;
  Indices classes;
  double cost = 1;
  bool cost_is_open = false;  // a solver whose loss is not tuning's may look for a better one
  std::uint64_t seed = 0;
  // For each of the classes, coefficients of the rows that a solver may start from; or none.
  std::vector<Svm> starts;
  Images validation;  // the images on which a solver that validates judges itself

  // Of the SVMs that a rank has: all of them, or none. Throws if a class has no hard margin.
  [[nodiscard]] Solution solution(const TrainingRows& rows, const std::vector<Svm>& svms) const;
};

struct SolverTraits {
  std::string name;
  int number = 0;          // stands for the solver in keys, so it never changes and no other solver takes it
  int revision = 1;        // raise it when the solution or the checkpoints change
  double most_images = 0;  // training images up to which --solver auto takes it
  bool exact = true;       // only for what imk tells the user
  bool validates = false;  // it first solves without the validation images, so every fit sets some aside
  bool indefinite_kernels = false, hard_margins = true;  // what it can solve
  bool whole_gram = false;  // it asks for the layers of all training images, which can so be computed ahead
  bool spread = false;      // it gathers nothing, so neither does its tuning
};

// One way to train the SVMs, with what it costs. To add one, write its file and its row in solvers.cpp.
//
// `solve` is collective, and the first rank's result is the one that counts, but all know its cost. That result depends
// on neither ranks, threads nor memory. It clears SvmSet::converged if it stops at a cap. The estimates are for the
// workload's largest fit.
class Solver {
 public:
  explicit Solver(SolverTraits own) : traits(std::move(own)) {}
  virtual ~Solver() = default;

  [[nodiscard]] virtual Solution solve(const TrainingRows& rows, const SvmProblem& problem) const = 0;
  // Stores what it can compute ahead, for 'imk gram'.
  virtual void prepare(const TrainingRows& /*rows*/) const {}
  // The layers whose last digits its solution depends on.
  [[nodiscard]] virtual const KernelTerms& layers_of(const TunedKernel& kernel) const { return kernel.terms; }

  // Fills in what the solver leaves to the plan, from the corpus and the options.
  virtual void complete(const Workload& /*work*/, Plan& /*plan*/) const {}
  [[nodiscard]] virtual Memory memory(const Workload& work, const Plan& plan) const = 0;
  // Bytes of encodings that it leaves on a node, from which the support is then read.
  [[nodiscard]] virtual double kept_encodings(const Workload& work, const Plan& plan) const;
  [[nodiscard]] virtual double checkpoint_disk(const Workload& work, const Plan& plan) const = 0;
  // A guess at the support vectors of all classes together, among `train` images.
  [[nodiscard]] virtual double likely_support(const Workload& work, const Plan& plan, double train) const;
  // Bytes of a fit's solution.
  [[nodiscard]] virtual double solution_bytes(const Workload& work, const Plan& plan) const;
  // Adds the time to solve for `train` images, once tuning is done.
  virtual void add_effort(const Workload& work, const Plan& plan, double train, const Speeds& speeds,
                          Effort& effort) const = 0;

  // For the keys of its solutions and checkpoints.
  [[nodiscard]] io::Key revised(const io::Key& key) const { return key.at_revision(traits.name, traits.revision); }

  const SolverTraits traits;
};

// Collective. Calls the plan's solver, and counts its time.
Solution solve(const TrainingRows& rows, const SvmProblem& problem);

[[noreturn]] void refuse_hard_margin(const std::string& class_name);

// In the order in which --solver auto tries them.
const std::vector<std::unique_ptr<Solver>>& solvers();
// Those that the options allow: the one that they name, or for auto each that can solve their problem. Throws
// InputError if they name an unknown solver, or one that cannot.
std::vector<const Solver*> solvers_for(const Options& options);
// "gathered, distributed, ...", for help and errors.
std::string solver_names();

}  // namespace imk

// An exact solver: batched SMO on rows that are partitioned over all ranks.
#include "pipeline/training/smo/batched_svms.hpp"
#include "pipeline/training/solvers/solver.hpp"

namespace imk {
namespace {

// The time is quadratic in the images, so above this number --solver auto does not take this solver.
constexpr double kMostImages = 500'000;

BatchSize batch_size(const Workload& work, double train) {
  const double problems =
      work.center_sets() > 1 || (work.classes == 2 && !work.options.several_labels()) ? 1 : work.classes;
  return {.rows = train, .problems = problems};
}

class DistributedSolver : public Solver {
 public:
  DistributedSolver() : Solver({.name = "distributed", .number = 4, .most_images = kMostImages, .partitioned = true}) {}

  [[nodiscard]] Solution solve(const TrainingRows& rows, const SvmProblem& problem) const override;

  [[nodiscard]] Memory memory(const Workload& work, const Plan& /*plan*/) const override {
    const BatchSize size = batch_size(work, work.largest_train);
    return {.least = batched_memory(work, size),
            .optional = batched_optional_memory(work, size),
            .shared = fetched_encodings_memory(work, size.rows)};
  }

  [[nodiscard]] double kept_encodings(const Workload& work, const Plan& /*plan*/) const override {
    return partitioned_encodings_memory(work, work.largest_train);
  }

  [[nodiscard]] double checkpoint_disk(const Workload& work, const Plan& /*plan*/) const override {
    return work.center_sets() * batched_checkpoint_disk(work, batch_size(work, work.largest_train));
  }

  void add_effort(const Workload& work, const Plan& plan, double train, const Speeds& speeds,
                  Effort& effort) const override {
    for (std::size_t set = 0; set < whole(work.center_sets()); ++set) {
      add_batched_effort(work, batch_size(work, train), plan.solver_room, speeds.gram / work.center_sets(), speeds,
                         effort);
    }
  }
};

Solution DistributedSolver::solve(const TrainingRows& rows, const SvmProblem& problem) const {
  PartitionedEncodings& encodings = rows.source.partition(rows.images, features_of(rows.kernel.terms));
  SvmBatch batch{.family = {rows.kernel.terms, {only_layer()}},
                 .local_folds = std::vector<int>(encodings.local_rows().size()),
                 .costs = {problem.cost},
                 .rare_cost = problem.rare_cost,
                 .starts = problem.starts,
                 .key = revised(rows.key.with(traits.name, problem.classes)),
                 .shrinks = true};
  for (const Svm& start : batch.starts) batch.key = batch.key.with(start.support, start.coefficients);
  for (const std::size_t label : problem.classes) batch.problems.push_back({.label = static_cast<int>(label)});
  const bool is_mirrored = mirrored(problem.classes, rows.source.workspace().dataset);
  if (is_mirrored) batch.problems.pop_back();

  std::vector<mpi::Keyed<Svm>> solved_here;  // by position among the classes
  const auto keep_svm = [&](std::size_t /*cost*/, const SmoRounds::Problem& solved, Outcome outcome) {
    if (!solved.state) return;
    Svm svm = solved.state->svm();
    svm.outcome = outcome;
    solved_here.push_back({solved.number, svm});
    if (!is_mirrored) return;
    for (double& coefficient : svm.coefficients) coefficient = -coefficient;
    svm.bias = solved.verdict.mirrored_bias();
    solved_here.push_back({1, std::move(svm)});
  };
  solve_batch(rows.source, encodings, batch, problem.plan.solver_room, keep_svm);

  mpi::World& world = rows.source.job().world;
  std::vector<Svm> svms(world.is_root() ? problem.classes.size() : 0);
  for (auto& [number, svm] : world.gather(std::move(solved_here))) svms[number] = std::move(svm);
  return problem.solution(rows, svms);
}

}  // namespace

std::unique_ptr<Solver> make_distributed_solver() { return std::make_unique<DistributedSolver>(); }

}  // namespace imk

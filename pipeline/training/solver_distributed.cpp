// Exact: batched SMO on rows that are spread over all ranks.
#include "pipeline/training/batched_svms.hpp"
#include "pipeline/training/solver.hpp"

namespace imk {
namespace {

// Its time goes as the square of the images, so beyond these it has to be asked for by name.
constexpr double kMostImages = 500'000;

struct SolvedClass {
  std::size_t number = 0;
  Svm svm;

  static auto fields(auto& self) { return std::tie(self.number, self.svm); }
};

BatchSize batch_size(const Workload& work, double train) {
  const double problems =
      work.center_sets() > 1 || (work.classes == 2 && !work.options.several_labels()) ? 1 : work.classes;
  return {.rows = train, .problems = problems};
}

class DistributedSolver : public Solver {
 public:
  DistributedSolver() : Solver({.name = "distributed", .number = 4, .most_images = kMostImages, .spread = true}) {}

  [[nodiscard]] Machines solve(BlockSource& source, const SvmProblem& problem) const override;

  [[nodiscard]] Memory memory(const Workload& work, const Plan& /*plan*/) const override {
    const BatchSize size = batch_size(work, work.largest_train);
    return {.least = batched_memory(work, size),
            .optional = batched_optional_memory(work, size),
            .shared = lent_items_memory(work, size.rows)};
  }

  [[nodiscard]] double kept_items(const Workload& work, const Plan& /*plan*/) const override {
    return spread_items_memory(work, work.largest_train);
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

Machines DistributedSolver::solve(BlockSource& source, const SvmProblem& problem) const {
  Job& job = source.job();
  SpreadItems& rows = source.spread(problem.train, features_of(problem.terms));
  const auto timer = job.time("svm");
  const bool mirror = mirrored(problem.classes, problem.dataset);
  SvmBatch batch{
      .family = {problem.terms, {only_layer()}},
      .own_folds = std::vector<int>(rows.own_images().size()),
      .costs = {problem.cost},
      .key = revised(
          source.key(problem.train, problem.terms).with(problem.labels().flat(), problem.classes, traits.name))};
  for (const std::size_t label : problem.classes) batch.problems.push_back({.label = static_cast<int>(label)});
  if (mirror) batch.problems.pop_back();
  for (Svm start : problem.starts) {
    start.support = pick(problem.train, start.support);
    batch.key = batch.key.with(start.support, start.coefficients);
    batch.starts.push_back(std::move(start));
  }

  std::vector<SolvedClass> own;
  const auto take = [&](std::size_t /*cost*/, const SmoRounds::Problem& solved, Outcome outcome) {
    if (!solved.state) return;
    Svm svm = solved.state->svm();
    svm.outcome = outcome;
    for (std::size_t& row : svm.support) row = place_in(problem.train, row);
    own.push_back({solved.number, svm});
    if (!mirror) return;
    for (double& coefficient : svm.coefficients) coefficient = -coefficient;
    svm.bias = solved.verdict.mirrored_bias();
    own.push_back({1, std::move(svm)});
  };
  solve_batch(source, rows, batch, problem.plan.solver_room, take);

  std::vector<Svm> svms(problem.classes.size());
  for (SolvedClass& solved : job.collect(std::move(own))) svms[solved.number] = std::move(solved.svm);
  return job.world.is_root() ? problem.machines(problem.classes, svms) : Machines();
}

}  // namespace

std::unique_ptr<Solver> make_distributed_solver() { return std::make_unique<DistributedSolver>(); }

}  // namespace imk

// Exact: batched SMO on rows that are spread over all ranks.
#include "pipeline/training/batched_svms.hpp"
#include "pipeline/training/solver.hpp"

namespace imk {
namespace {

// Its time goes as the square of the images, so beyond these it has to be asked for by name.
constexpr double kMostImages = 500'000;

BatchSize batch_size(const Workload& work, double train) {
  const double problems =
      work.center_sets() > 1 || (work.classes == 2 && !work.options.several_labels()) ? 1 : work.classes;
  return {.rows = train, .problems = problems};
}

class DistributedSolver : public Solver {
 public:
  DistributedSolver() : Solver({.name = "distributed", .number = 4, .most_images = kMostImages, .spread = true}) {}

  [[nodiscard]] Solution solve(TrainingRows& rows, const SvmProblem& problem) const override {
    const io::Key what = revised(io::Key().with(traits.name));
    return problem.solution(
        rows, rows.by_batched_smo(what, problem.classes, problem.cost, problem.starts, problem.plan.solver_room));
  }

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

}  // namespace

std::unique_ptr<Solver> make_distributed_solver() { return std::make_unique<DistributedSolver>(); }

}  // namespace imk

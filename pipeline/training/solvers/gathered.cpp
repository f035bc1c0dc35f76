// An exact solver: gathers the whole Gram matrix on each node that has a class to solve, and runs libsvm.

#include <algorithm>

#include "pipeline/runtime/tasks.hpp"
#include "pipeline/training/solvers/solver.hpp"

namespace imk {
namespace {

class GatheredSolver : public Solver {
 public:
  GatheredSolver()
      : Solver({.name = "gathered",
                .number = 1,
                .most_images = kMostImagesForLibsvm,
                .indefinite_kernels = true,
                .whole_gram = true}) {}

  [[nodiscard]] Solution solve(const TrainingRows& rows, const SvmProblem& problem) const override;
  void prepare(const TrainingRows& rows) const override {
    rows.source.gram(rows.images, rows.kernel.layers);
    rows.source.journal().flush();
  }
  [[nodiscard]] const KernelTerms& layers_of(const TunedKernel& kernel) const override { return kernel.layers; }

  [[nodiscard]] Memory memory(const Workload& work, const Plan& /*plan*/) const override {
    const double train = work.largest_train;
    const Memory tiles = gathered_memory(work, train, /*layers=*/1);
    const double in_transit = work.nodes > 1 ? tile_bytes(train) : 0;
    const double cells = sizeof(double) * train * train;
    const double caches = std::min(work.classes, work.workers_per_node()) * svm_cache_bytes(whole(train));
    return {.least = tiles.least + in_transit + cells + caches, .shared = tiles.shared + cells};
  }

  [[nodiscard]] double kept_encodings(const Workload& work, const Plan& /*plan*/) const override {
    return work.largest_train * work.encoding_bytes();
  }

  [[nodiscard]] double checkpoint_disk(const Workload& work, const Plan& /*plan*/) const override {
    return tile_bytes(work.largest_train);
  }

  void add_effort(const Workload& work, const Plan& plan, double train, const Speeds& speeds,
                  Effort& effort) const override {
    constexpr double kGatheredEntryPrice = 300;  // in multiply-adds of a large product
    const bool tuning_has_the_matrix = train <= static_cast<double>(plan.tune_sample) && work.center_sets() == 1;
    if (!tuning_has_the_matrix) effort.gram += speeds.gram * train * train / 2;
    effort.class_svm +=
        libsvm_seconds(train, work.classes, speeds) + kGatheredEntryPrice * speeds.multiply * train * train;
  }
};

Solution GatheredSolver::solve(const TrainingRows& rows, const SvmProblem& problem) const {
  const Indices sizes = rows.labels.counts(rows.source.workspace().class_count());
  Tasks tasks{"SVMs"};
  for (const std::size_t label : problem.classes)
    tasks.costs.push_back(std::sqrt(1 + static_cast<double>(sizes[label])));
  const PrecomputedGram gram = rows.source.gram(rows.images, rows.kernel.layers).for_libsvm(rows.kernel.mix, tasks);
  const io::Key key =
      revised(rows.key.with(problem.classes, problem.cost, problem.rare_cost, key_of(rows.kernel.layers)));
  const std::vector<Svm> svms = map_tasks<Svm>(rows.source.job(), tasks, [&](std::size_t task) {
    return rows.source.journal().remember(key.with(task), [&] {
      return train_one_against_rest(gram, rows.labels, problem.classes[task], problem.cost, problem.rare_cost);
    });
  });
  rows.source.drop_gram();
  return problem.solution(rows, svms);
}

}  // namespace

std::unique_ptr<Solver> make_gathered_solver() { return std::make_unique<GatheredSolver>(); }

}  // namespace imk

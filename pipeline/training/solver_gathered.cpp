// Exact: the whole Gram matrix on each node that solves, and libsvm.
#include <algorithm>

#include "pipeline/runtime/tasks.hpp"
#include "pipeline/training/solver.hpp"
#include "pipeline/training/tuning.hpp"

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

  [[nodiscard]] Machines solve(BlockSource& source, const SvmProblem& problem) const override;

  [[nodiscard]] Memory memory(const Workload& work, const Plan& /*plan*/) const override {
    const double train = work.largest_train;
    const Memory tiles = gathered_memory(work, train, /*layers=*/1);
    const double in_transit = work.nodes > 1 ? tile_bytes(train) : 0;
    const double cells = sizeof(double) * train * train;
    const double caches = std::min(work.classes, work.workers_per_node()) * svm_cache_bytes(whole(train));
    return {.least = tiles.least + in_transit + cells + caches, .shared = tiles.shared + cells};
  }

  [[nodiscard]] double kept_items(const Workload& work, const Plan& /*plan*/) const override {
    return work.largest_train * work.item_bytes();
  }

  [[nodiscard]] double checkpoint_disk(const Workload& work, const Plan& /*plan*/) const override {
    return tile_bytes(work.largest_train);
  }

  void add_effort(const Workload& work, const Plan& plan, double train, const Speeds& speeds,
                  Effort& effort) const override {
    constexpr double kGatheredEntryPrice = 300;  // in multiply-adds of a large product
    const bool tuning_has_the_matrix = train <= static_cast<double>(plan.tune_sample) && work.center_sets() == 1 &&
                                       needs_inner_folds(work.options, work.features.size());
    if (!tuning_has_the_matrix) effort.gram += speeds.gram * train * train / 2;
    effort.class_svm +=
        libsvm_seconds(train, work.classes, speeds) + kGatheredEntryPrice * speeds.multiply * train * train;
  }
};

Machines GatheredSolver::solve(BlockSource& source, const SvmProblem& problem) const {
  GatheredGram& blocks = source.gram(problem.train, problem.layers);
  const auto timer = source.job().time("svm");
  const Targets labels = problem.labels();
  const Indices sizes = labels.counts(problem.dataset.classes.size());
  const Indices everyone = first_indices(labels.size());
  const io::Key key =
      revised(source.key(problem.train, problem.layers).with(key_of(problem.terms), labels.flat(), problem.cost));
  Tasks tasks{"SVMs"};
  for (const std::size_t label : problem.classes) {
    tasks.costs.push_back(std::sqrt(1 + static_cast<double>(sizes[label])));
  }
  const PrecomputedGram gram = blocks.for_libsvm(problem.mix, tasks);
  const auto solve_class = [&](std::size_t task) {
    const auto label = static_cast<int>(problem.classes[task]);
    return source.journal().remember(key.with(label), [&] {
      return train_one_against_rest(gram, everyone, labels, label, std::span(&problem.cost, 1))[0];
    });
  };
  const auto svms = map_tasks<Svm>(source.job(), tasks, solve_class, Receivers::kFirstRank);
  source.drop_gram();
  return source.job().world.is_root() ? problem.machines(problem.classes, svms) : Machines();
}

}  // namespace

std::unique_ptr<Solver> make_gathered_solver() { return std::make_unique<GatheredSolver>(); }

}  // namespace imk

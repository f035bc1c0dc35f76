#include "pipeline/training/tuning/weighting.hpp"

#include <algorithm>

#include "pipeline/model/feature_settings.hpp"
#include "pipeline/runtime/progress.hpp"
#include "pipeline/svm/kernel_weights.hpp"

namespace imk {
namespace {

// Learning takes time cubic in the images, and a handful of weights needs no more data than this.
constexpr std::size_t kMostImages = 1200, kMostClasses = 200, kLeastOfClass = 6;
constexpr std::size_t kScreenedImages = 400;

// A stratified subsample, as positions in `sample`. Above kMostClasses, it takes only every n-th class, so that each
// class taken still has images in every fold.
Indices subsample(const Workspace& workspace, const Indices& sample, std::size_t size, std::uint64_t seed) {
  const Targets targets = workspace.labels(sample);
  const std::vector<int> labels = targets.strata(targets.counts());
  const std::size_t every = divide_up(workspace.class_count(), kMostClasses);
  const auto first_label = static_cast<std::size_t>(labels[0]);
  Indices images = first_indices(labels.size());
  std::erase_if(images, [&](std::size_t i) { return labels[i] % every != first_label % every; });
  const Sampling how{.size = size, .least_of_class = kLeastOfClass, .seed = seed};
  return pick(images, stratified_sample(pick(labels, images), workspace.contents(pick(sample, images)), how));
}

}  // namespace

Indices learning_images(const Workspace& workspace, const Indices& sample, std::uint64_t seed) {
  return subsample(workspace, sample, kMostImages, seed);
}

// Screening pays with discriminative centers, which differ for each inner fold and so triple the cost of a type.
Indices screening_images(const Workspace& workspace, const Options& options, const Indices& sample) {
  if (!searches_centers(options) || workspace.store.feature_count() == 1) return {};
  const Indices chosen = subsample(workspace, sample, kScreenedImages, options.seed);
  return 2 * chosen.size() <= sample.size() ? chosen : Indices();
}

std::vector<std::vector<double>> learn_weights(KernelSource& source, TiledGram& layers, const io::Key& key,
                                               const Grid& grid, const Options& options, const WeightingSample& sample,
                                               const std::vector<WeightingTask>& tasks) {
  Job& job = source.job();
  std::size_t terms = 0;
  for (const Indices& of_fold : sample.terms_of_folds) terms = std::max(terms, std::ranges::max(of_fold) + 1);

  // In each round, every rank takes one task. The allgather is in rank order, which is the order of the tasks.
  std::vector<std::vector<double>> weights;
  for (const Range round : runs_of(tasks.size(), job.world.size())) {
    WeightProblem problem{.cost = grid.costs.back(),
                          .balanced = options.balance,
                          .prefers_few_kernels = sample.prefers_few_kernels,
                          .grams_of_folds = sample.terms_of_folds};
    for (std::size_t rank = 0; rank < round.size(); ++rank) {
      const WeightingTask& task = tasks[round.first + rank];
      Indices rows = first_indices(sample.positions.size());
      if (sorted_set(sample.folds).size() > 1) {
        std::erase_if(rows, [&](std::size_t row) { return sample.folds[row] == task.left_out_fold; });
      }
      std::ranges::stable_sort(rows, {}, [&](std::size_t row) { return sample.folds[row]; });
      for (std::size_t term = 0; term < terms; ++term) {
        Matrix gram = layers.matrix({{grid.layer(term, task.sigma), 1.0}}, pick(sample.positions, rows), rank);
        if (rank == job.world.rank()) problem.grams.push_back(std::move(gram));
      }
      if (rank != job.world.rank()) continue;
      problem.labels = sample.labels.subset(rows).renumbered();
      problem.folds = pick(sample.folds, rows);
    }
    Progress progress(job, "kernel weights", tasks.size());
    std::vector<std::vector<double>> local;
    if (job.world.rank() < round.size()) {
      const WeightingTask& task = tasks[round.first + job.world.rank()];
      const auto learn = [&] { return learn_kernel_weights(problem, [&] { progress.advance(0); }); };
      local.push_back(source.journal().remember(
          key.with(sample.folds, problem.balanced, problem.prefers_few_kernels, task.sigma, task.left_out_fold),
          learn));
    }
    progress.finish();
    std::ranges::move(job.world.allgather(std::move(local)), std::back_inserter(weights));
  }
  return weights;
}

void add_fixed_weights(const Options& options, const std::vector<FeatureType>& types, std::vector<double>& weights) {
  Indices discriminative = first_indices(types.size());
  std::erase_if(discriminative, [&](std::size_t t) { return !FeatureSettings(options, types[t]).discriminative; });
  if (discriminative.empty()) return;
  for (double& weight : weights) weight *= 1 - options.fixed_weight;
  for (const std::size_t t : discriminative)
    weights[t] += options.fixed_weight / static_cast<double>(discriminative.size());
}

double learning_image_count(const Workload& work, double sample) {
  return work.features.size() > 1 ? std::min<double>(sample, kMostImages) : 0;
}

double weighting_memory(const Workload& work, double sample) {
  if (work.features.size() == 1) return 0;
  const double learners = std::min(work.ranks_per_node, static_cast<double>(work.options.sigmas.size()));
  const double images = std::min<double>(sample, kMostImages);
  return learners * kernel_weight_bytes(images, static_cast<double>(work.features.size()), work.threads);
}

void add_weighting_effort(const Workload& work, double sample, const Speeds& speeds, Effort& effort) {
  constexpr double kSlowdown = 2;  // for summing the Gram matrices, beside the products
  if (work.features.size() == 1) return;
  const double operations =
      kernel_weight_operations(std::min<double>(sample, kMostImages), std::min<double>(work.classes, kMostClasses));
  const double rounds = std::ceil(static_cast<double>(work.options.sigmas.size()) / (work.nodes * work.ranks_per_node));
  effort.serial_svm += rounds * kSlowdown * operations * speeds.multiply;
}

}  // namespace imk

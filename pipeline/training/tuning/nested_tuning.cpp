// Tuning picks what scores best on its own images, so their held-out values are optimistic. Nested tuning evaluates
// each inner fold with the weights, the sigma and the cost that the other folds choose.
#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/evaluation/metrics.hpp"
#include "pipeline/training/tuning/cross_validation.hpp"

namespace imk {

Indices CrossValidation::rows_of_fold(int fold, bool inside) const {
  Indices rows = first_indices(sample_labels_.size());
  std::erase_if(rows, [&](std::size_t row) { return (folds_[row] == fold) != inside; });
  return rows;
}

Matrix CrossValidation::values_of_fold(int fold, GridPoint point) const {
  return decisions_.gathered(grid_.at(point.sigma, point.cost), rows_of_fold(fold, /*inside=*/true));
}

std::optional<Matrix> CrossValidation::solve_fold_again(const std::vector<int>& folds, int fold, GridPoint point,
                                                        const std::vector<double>& weights) const {
  GridDecisions decisions(fit_.job.world,
                          {.points = 1, .images = images_.size(), .classes = fit_.workspace.class_count()});
  for (std::size_t set = 0; set < distances_.size(); ++set) {
    KernelSource& source = kernels_.for_tuning(set);
    const Layers layers = layers_of(source.encoder(), distances_[set]);
    const FoldKernels kernel{.folds = {fold},
                             .layers = pick(layers.terms, sorted_set(layers.of_folds[fold])),
                             .mixes = {grid_.mix(weights, point.sigma, layers.of_folds[fold])}};
    const Indices classes = fit_.classes_of(set);
    const InnerSvms svms{.images = images_,
                         .folds = folds,
                         .classes = classes,
                         .layers = layers.terms,
                         .kernels = {kernel},
                         .costs = {grid_.costs[point.cost]},
                         .rare_cost = fit_.options.rare_cost,
                         .key = key_for(source, layers).with("nested", weights, point.sigma, point.cost)};
    solve_inner_folds(source, svms, fit_.plan, decisions);
  }
  if (decisions.inseparable(/*point=*/0)) return std::nullopt;
  return decisions.gathered(/*point=*/0, rows_of_fold(fold, /*inside=*/true));
}

// Estimates NestedTuning::spreading_power, by comparing SVMs trained on one inner fold with SVMs trained on two.
double CrossValidation::measure_spreading() const {
  constexpr int kEnoughImages = 300;
  constexpr double kLeastSizeRatio = 1.3;
  constexpr int kFolds = kInnerFolds, kUnused = kNoInnerFold;
  std::vector<double> powers;
  for (int fold = 0, evaluated = 0; fold < kFolds && evaluated < kEnoughImages; ++fold) {
    std::vector<int> folds = folds_;
    std::ranges::replace(folds, (fold + 1) % kFolds, kUnused);
    const auto held_out = static_cast<double>(std::ranges::count(folds, fold));
    const double more = static_cast<double>(folds.size()) - held_out;
    const double fewer = more - static_cast<double>(std::ranges::count(folds, kUnused));
    if (fewer == 0 || more < kLeastSizeRatio * fewer) continue;
    const auto values = solve_fold_again(folds, fold, chosen_, weights_[chosen_.sigma]);
    if (values) powers.push_back(spreading_power(*values, values_of_fold(fold, chosen_), more / fewer));
    evaluated += static_cast<int>(rows_of_fold(fold, /*inside=*/true).size());
  }
  return std::clamp(mean_and_deviation(powers).mean, 0.0, 1.0);
}

NestedTuning CrossValidation::without_each_fold() {
  Job& job = fit_.job;
  const auto timer = job.time("svm");
  const std::vector<int> folds = sorted_set(folds_);
  std::vector<GridPoint> points;
  std::vector<WeightingTask> tasks;
  for (const int fold : folds) {
    const Indices others = rows_of_fold(fold, /*inside=*/false);
    const bool has_a_choice = grid_.size() > 1 && !others.empty();
    points.push_back(has_a_choice ? best_point(scores_on(others, fit_.options.chooses_by_loss())) : chosen_);
    tasks.push_back({.sigma = points.back().sigma, .left_out_fold = fold});
  }
  std::vector weights(folds.size(), weights_[chosen_.sigma]);
  const bool learns_weights = types_.size() > 1 && folds.size() == kInnerFolds;
  if (learns_weights) {
    KernelSource& source = kernels_.for_tuning(0);
    weights = weights_on(learning_images(fit_.workspace, sample(), fit_.options.seed), fit_.plan.batched_tuning, source,
                         layers_of(source.encoder(), distances_[0]), tasks);
  }

  const std::size_t classes = fit_.workspace.class_count();
  NestedTuning nested{.spreading_power = fit_.options.positive.empty() ? 0 : measure_spreading(),
                      .values = Matrix(job.world.is_root() ? sample().size() : 0, classes)};
  for (std::size_t f = 0; f < folds.size(); ++f) {
    const Indices rows = rows_of_fold(folds[f], /*inside=*/true);
    const auto again = learns_weights ? solve_fold_again(folds_, folds[f], points[f], weights[f]) : std::nullopt;
    Matrix values = again ? *again : values_of_fold(folds[f], points[f]);
    const Rescaling rescaling = Rescaling::matching(values, values_of_fold(folds[f], chosen_));
    rescaling.apply(values);
    for (std::size_t r = 0; r < values.rows; ++r) std::ranges::copy(values.row(r), nested.values.at(rows[r]));
    nested.choices.push_back({.weights = for_all_types(weights[f]),
                              .sigma_ratio = grid_.sigmas[points[f].sigma] / grid_.sigmas[chosen_.sigma],
                              .cost = grid_.costs[points[f].cost],
                              .tuned_cost = grid_.costs[chosen_.cost],
                              .rescaling = rescaling});
  }
  // A fold with no image in the sample did not affect tuning, so it keeps the choice of all folds.
  const double cost = grid_.costs[chosen_.cost];
  nested.choices.resize(kInnerFolds, {.weights = for_all_types(weights_[chosen_.sigma]),
                                      .cost = cost,
                                      .tuned_cost = cost,
                                      .rescaling = {.offsets = std::vector<double>(classes)}});
  return nested;
}

}  // namespace imk

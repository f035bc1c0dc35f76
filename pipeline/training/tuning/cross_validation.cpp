#include "pipeline/training/tuning/cross_validation.hpp"

#include <algorithm>

#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/evaluation/metrics.hpp"
#include "pipeline/kernels/matched_distance.hpp"

namespace imk {
namespace {

// The best grid point sorts first. Ties go to the smaller cost, and then to the middle of the sigmas.
struct RankedPoint {
  double minus_score = 0;
  std::size_t cost = 0;
  double off_middle = 0;
  std::size_t sigma = 0;

  auto operator<=>(const RankedPoint&) const = default;  // NOLINT(modernize-use-nullptr)
};

// For each inner fold, and last for the outside images: the index in `encoder` of each feature type's vocabulary.
std::vector<Indices> vocabularies_of_folds(const Encoder& encoder, std::size_t types) {
  std::vector of_folds(kInnerFolds + 1, first_indices(types));
  Indices next_folds(types);
  for (std::size_t f = types; f < encoder.size(); ++f) {
    const std::size_t type = encoder.type_of(f);
    of_folds[next_folds[type]++][type] = f;
  }
  return of_folds;
}

}  // namespace

CrossValidation::CrossValidation(const FitContext& fit, KernelSources& kernels, const Indices& outside)
    : fit_(fit),
      kernels_(kernels),
      grid_(fit.options),
      images_(fit.workspace.with_views(sample(), fit.tuned_views())),
      sample_labels_(fit.workspace.labels(sample())),
      types_(first_indices(fit.workspace.store.feature_count())),
      decisions_(
          fit.job.world,
          {.points = grid_.size(), .images = images_.size() + outside.size(), .classes = fit.workspace.class_count()}) {
  for (std::size_t row = 0; row < images_.size(); ++row)
    folds_.push_back(fit.tuning_sample.folds[row % sample().size()]);
  images_.insert(images_.end(), outside.begin(), outside.end());
  folds_.resize(images_.size(), kNoInnerFold);
}

Tuning CrossValidation::tune() {
  for (std::size_t set = 0; set < fit_.center_sets; ++set) add_center_set(matched_distances(kernels_.for_tuning(set)));
  return choose();
}

// For each feature type, the typical distance between the descriptors that one center selects in two images.
std::vector<double> CrossValidation::matched_distances(KernelSource& source) const {
  Job& job = fit_.job;
  const auto timer = job.time("select");
  // If a small sample screens the feature types, measure on that sample, so that dropped types are never encoded for
  // the other images.
  const Indices screened = screening_images(fit_.workspace, fit_.options, sample());
  const Indices images = screened.empty() ? sample() : pick(sample(), screened);
  // All vocabularies, because tuning reuses the encodings.
  const Indices vocabularies = first_indices(source.encoder().size());
  const Team team{job.world.rank(), job.world.size(), job.reduction()};
  std::vector<MatchedDistance> measures;
  for (std::size_t f = 0; f < fit_.workspace.store.feature_count(); ++f) {
    measures.emplace_back(fit_.options.kernel.kind, source.encoder().dimension(f), team);
  }
  if (!fit_.plan.batched_tuning || !screened.empty()) source.gather(images, vocabularies);
  source.in_pieces(images, vocabularies, [&](Range /*piece*/, const Encoded& encodings) {
    for (std::size_t f = 0; f < measures.size(); ++f) measures[f].add(encodings.features[f]);
  });
  std::vector<double> distances(measures.size());
  std::ranges::transform(measures, distances.begin(), &MatchedDistance::value);
  return distances;
}

CrossValidation::Layers CrossValidation::layers_of(const Encoder& encoder, const std::vector<double>& distances) const {
  std::vector<Indices> of_folds = vocabularies_of_folds(encoder, distances.size());
  of_folds.resize(std::ranges::max(folds_) + 1);
  Indices used;
  for (Indices& of_fold : of_folds) {
    of_fold = pick(of_fold, types_);
    used.insert(used.end(), of_fold.begin(), of_fold.end());
  }
  used = sorted_set(used);
  for (Indices& of_fold : of_folds) {
    for (std::size_t& f : of_fold) f = place_in(used, f);  // from the vocabulary's index to its position in `terms`
  }

  std::vector<double> scales;
  for (const std::size_t f : used) scales.push_back(distances[encoder.type_of(f)]);
  KernelTerms terms = grid_.layers(scales);
  for (KernelTerm& term : terms) term.feature = used[term.feature];
  return {terms, of_folds};
}

io::Key CrossValidation::key_for(const KernelSource& source, const Layers& layers) const {
  return source.key(images_, layers.terms).with(fit_.workspace.labels(images_).flat(), grid_.costs);
}

std::vector<std::vector<double>> CrossValidation::weights_on(const Indices& chosen, bool only_chosen,
                                                             KernelSource& source, const Layers& layers,
                                                             const std::vector<WeightingTask>& tasks) const {
  if (types_.size() == 1) return {tasks.size(), {1}};
  TiledGram& gram = source.gram(only_chosen ? pick(images_, chosen) : images_, layers.terms);
  const auto timer = fit_.job.time("svm");
  const WeightingSample learning{.positions = only_chosen ? first_indices(chosen.size()) : chosen,
                                 .labels = sample_labels_.subset(chosen),
                                 .folds = pick(folds_, chosen),
                                 .terms_of_folds = layers.of_folds,
                                 .prefers_few_kernels = fit_.plan.far_exceeds_tuning(fit_.train.size())};
  auto all = learn_weights(source, gram, key_for(source, layers).with("weights", chosen), grid_, fit_.options, learning,
                           tasks);
  const std::vector<FeatureType> types = pick(fit_.workspace.store.describer().types(), types_);
  for (std::vector<double>& weights : all) add_fixed_weights(fit_.options, types, weights);
  return all;
}

std::vector<WeightingTask> CrossValidation::at_each_sigma() const {
  std::vector<WeightingTask> tasks(grid_.sigmas.size());
  for (std::size_t s = 0; s < tasks.size(); ++s) tasks[s].sigma = s;
  return tasks;
}

std::vector<double> CrossValidation::for_all_types(const std::vector<double>& weights) const {
  std::vector<double> all(fit_.workspace.store.feature_count());
  for (std::size_t t = 0; t < types_.size(); ++t) all[types_[t]] = weights[t];
  return all;
}

// Drops the feature types whose weight on the screening sample is 0 at every sigma.
void CrossValidation::drop_useless_types(KernelSource& source, const std::vector<double>& distances) {
  const Indices chosen = screening_images(fit_.workspace, fit_.options, sample());
  if (chosen.empty()) return;
  const auto weights =
      weights_on(chosen, /*only_chosen=*/true, source, layers_of(source.encoder(), distances), at_each_sigma());
  std::erase_if(types_, [&](std::size_t type) {
    return std::ranges::all_of(weights, [&](const std::vector<double>& at_sigma) { return at_sigma[type] == 0; });
  });
}

void CrossValidation::add_center_set(const std::vector<double>& distances) {
  KernelSource& source = kernels_.for_tuning(distances_.size());
  const Indices classes = fit_.classes_of(distances_.size());
  const Encoder& encoder = source.encoder();
  const bool is_first_set = weights_.empty();
  if (is_first_set) drop_useless_types(source, distances);
  const Layers layers = layers_of(encoder, distances);
  if (is_first_set) {
    // Only batched tuning avoids the whole Gram matrices. Otherwise the weights are learned from those matrices.
    weights_ = weights_on(learning_images(fit_.workspace, sample(), fit_.options.seed), fit_.plan.batched_tuning,
                          source, layers, at_each_sigma());
  }
  InnerSvms svms{.images = images_,
                 .folds = folds_,
                 .classes = classes,
                 .layers = layers.terms,
                 .costs = grid_.costs,
                 .rare_cost = fit_.options.rare_cost,
                 .key = key_for(source, layers)};
  for (const std::vector<double>& weights : weights_) svms.key = svms.key.with(weights);

  const bool folds_have_own_centers = encoder.size() > distances.size();  // and else they share their kernels
  for (const int fold : sorted_set(folds_)) {
    if (svms.kernels.empty() || folds_have_own_centers) {
      FoldKernels& kernels =
          svms.kernels.emplace_back(FoldKernels{.layers = pick(svms.layers, sorted_set(layers.of_folds[fold]))});
      for (std::size_t s = 0; s < grid_.sigmas.size(); ++s)
        kernels.mixes.push_back(grid_.mix(weights_[s], s, layers.of_folds[fold]));
    }
    svms.kernels.back().folds.push_back(fold);
  }
  solve_inner_folds(source, svms, fit_.plan, decisions_);
  distances_.push_back(distances);
}

std::vector<std::vector<double>> CrossValidation::outside_errors() const {
  const std::size_t first = sample().size() * fit_.tuned_views();
  const Targets labels = fit_.workspace.labels({images_.data() + first, images_.data() + images_.size()});
  std::vector<std::vector<double>> local;
  for (const std::size_t point : decisions_.local_points()) {
    auto& errors = local.emplace_back();
    for (std::size_t c = 0; c < fit_.workspace.class_count(); ++c) {
      const std::vector<float> values = decisions_.at(point).column(c, {first, images_.size()});
      errors.push_back(decisions_.inseparable(point) ? NAN : error_rate(values, labels, c));
    }
  }
  return fit_.job.world.allgather(std::move(local));
}

double held_out_score(const Matrix& values, const Targets& labels, bool balanced) {
  if (!labels.exclusive()) {
    return mean_average_precision([&](std::size_t c) { return values.column(c, {0, labels.size()}); }, labels);
  }
  const Calibration rule = balanced ? fit_calibration(values, labels, balanced) : Calibration();
  Confusion confusion(values.columns);
  for (std::size_t r = 0; r < labels.size(); ++r) confusion.add(labels.of(r), rule.chosen(values.row(r)));
  return balanced ? confusion.balanced_accuracy() : confusion.accuracy();
}

GridPoint CrossValidation::best_point(const std::vector<double>& scores) const {
  std::vector<RankedPoint> ranking;
  for (std::size_t s = 0; s < grid_.sigmas.size(); ++s) {
    const double off_middle = std::abs(static_cast<double>(s) - static_cast<double>(grid_.sigmas.size() - 1) / 2);
    for (std::size_t c = 0; c < grid_.costs.size(); ++c) ranking.push_back({-scores[grid_.at(s, c)], c, off_middle, s});
  }
  std::sort(ranking.begin(), ranking.end());
  const RankedPoint best = ranking[0];
  if (!fit_.plan.far_exceeds_tuning(fit_.train.size())) return {best.sigma, best.cost};

  // A narrower sigma wins if it is within a standard error of the best: the next one, or in a still larger fit the one
  // after it.
  constexpr std::size_t kSamplesForTwoSteps = 8;
  const std::size_t most_steps = fit_.train.size() >= kSamplesForTwoSteps * fit_.plan.tune_sample ? 2 : 1;
  const double score = std::max(0.0, -best.minus_score);
  const double standard_error = std::sqrt(score * (1 - score) / static_cast<double>(sample_labels_.size()));
  for (std::size_t steps = most_steps; steps > 0; --steps) {
    for (const RankedPoint& point : ranking) {
      const bool is_as_good = point.minus_score < best.minus_score + standard_error;
      if (point.sigma + steps == best.sigma && is_as_good) return {point.sigma, point.cost};
    }
  }
  return {best.sigma, best.cost};
}

std::vector<double> CrossValidation::scores_on(const Indices& rows, bool by_loss) const {
  const Indices local = decisions_.local_points(), classes = first_indices(fit_.workspace.class_count());
  const Targets labels = sample_labels_.subset(rows);
  std::vector<double> scores(local.size(), -1);
  parallel_for(local.size(), [&](std::size_t i) {
    if (decisions_.inseparable(local[i])) return;
    const Matrix values = rows_of(decisions_.at(local[i]), rows);
    scores[i] = by_loss ? std::exp(-held_out_loss(values, classes, labels) / static_cast<double>(rows.size()))
                        : held_out_score(values, labels, fit_.options.balance);
  });
  return fit_.job.world.allgather(std::move(scores));
}

Tuning CrossValidation::choose() {
  Job& job = fit_.job;
  const auto timer = job.time("svm");
  const Indices rows = first_indices(sample_labels_.size());
  Tuning tuning{.distances = distances_, .scores = scores_on(rows, /*by_loss=*/false), .images = rows.size()};
  if (fit_.options.chooses_by_loss()) tuning.likelihoods = scores_on(rows, /*by_loss=*/true);
  chosen_ = best_point(fit_.options.chooses_by_loss() ? tuning.likelihoods : tuning.scores);
  const std::size_t best = grid_.at(chosen_.sigma, chosen_.cost);
  if (const auto label = decisions_.inseparable(best)) refuse_hard_margin(fit_.workspace.dataset.classes[*label]);
  tuning.weights = for_all_types(weights_[chosen_.sigma]);
  tuning.sigma = grid_.sigmas[chosen_.sigma];
  tuning.cost = grid_.costs[chosen_.cost];
  // Only the rank that holds the best point's values can fit the calibration.
  std::vector<Calibration> rule;
  if (std::ranges::binary_search(decisions_.local_points(), best)) {
    rule.push_back(fit_calibration(decisions_.at(best), sample_labels_, fit_.options.balance));
  }
  tuning.calibration = job.world.allgather(std::move(rule))[0];
  return tuning;
}

void CrossValidation::adopt(const Tuning& earlier) {
  chosen_ = {.sigma = grid_.sigmas.size() / 2,
             .cost = std::min(place_in(grid_.costs, earlier.cost), grid_.costs.size() - 1)};
  types_ = features_of(earlier.terms(0));
  weights_.assign(grid_.sigmas.size(), pick(earlier.weights, types_));
  for (std::size_t set = 0; set < fit_.center_sets; ++set) {
    std::vector<double> distances = earlier.distances[set];
    // Scale the grid so that its middle sigma equals the model's sigma.
    for (double& distance : distances) distance *= earlier.sigma / grid_.sigmas[chosen_.sigma];
    add_center_set(distances);
  }
}

}  // namespace imk

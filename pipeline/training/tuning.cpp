#include "pipeline/training/tuning.hpp"

#include <algorithm>

#include "io/error.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/random.hpp"
#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/evaluation/metrics.hpp"
#include "pipeline/training/inner_svms.hpp"

namespace imk {
namespace {

// For each inner fold, and last for the images outside: the vocabulary of each feature type.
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

void refuse_hard_margin(const std::string& class_name) {
  throw io::InputError(
      "--cost inf: class '{}' cannot be separated from the rest, so it has no hard margin. Give a "
      "finite --cost, or try more --centers or a smaller --sigma, and look for one image under two labels",
      class_name);
}

KernelTerms Tuning::terms(std::size_t set) const {
  KernelTerms terms;
  for (std::size_t f = 0; f < weights.size(); ++f) {
    if (weights[f] > 0) terms.push_back({f, {sigma * distances[set][f]}, weights[f]});
  }
  return terms;
}

std::vector<int> TuningSample::folds(const Workspace& workspace, std::uint64_t seed) const {
  return stratified_folds(workspace.labels(images), units, kInnerFolds, seed + 1);
}

InnerFolds::InnerFolds(const Workspace& workspace, const TuningSample& sample, std::uint64_t seed) : seed_(seed) {
  const std::vector<int> folds = sample.folds(workspace, seed);
  for (std::size_t i = 0; i < folds.size(); ++i) tuned_[sample.units[i]] = folds[i];
}

int InnerFolds::of_unit(std::uint64_t unit) const {
  return tuned_.contains(unit) ? tuned_.at(unit) : static_cast<int>(Random(seed_, unit).below(kInnerFolds));
}

CrossValidation::CrossValidation(const Workspace& workspace, const Options& options, const Plan& plan,
                                 const TuningSample& sample, const Indices& outside)
    : workspace_(workspace),
      options_(options),
      plan_(plan),
      grid_(options),
      images_(sample.images),
      sample_labels_(workspace.labels(sample.images)),
      folds_(sample.folds(workspace, options.seed)),
      types_(first_indices(workspace.store.feature_count())),
      decisions_(workspace.job.world, {.points = grid_.size(),
                                       .images = sample.images.size() + outside.size(),
                                       .classes = workspace.class_count()}) {
  images_.insert(images_.end(), outside.begin(), outside.end());
  folds_.resize(images_.size(), kInnerFolds);
}

CrossValidation::Layers CrossValidation::layers_of(const Encoder& encoder, const std::vector<double>& distances) const {
  std::vector<Indices> of_folds = vocabularies_of_folds(encoder, distances.size());
  of_folds.resize(std::ranges::max(folds_) + 1);
  Indices used;
  for (Indices& own : of_folds) {
    own = pick(own, types_);
    used.insert(used.end(), own.begin(), own.end());
  }
  used = sorted_set(used);
  for (Indices& own : of_folds) {
    for (std::size_t& f : own) f = place_in(used, f);  // now its term among the layers
  }

  std::vector<double> scales;
  for (const std::size_t f : used) scales.push_back(distances[encoder.type_of(f)]);
  KernelTerms terms = grid_.layers(scales);
  for (KernelTerm& term : terms) term.feature = used[term.feature];
  return {terms, of_folds};
}

io::Key CrossValidation::key_for(const BlockSource& source, const Layers& layers) const {
  return source.key(images_, layers.terms).with(workspace_.labels(images_).flat(), grid_.costs);
}

std::vector<std::vector<double>> CrossValidation::weights_on(const Indices& chosen, bool alone, BlockSource& source,
                                                             const Layers& layers,
                                                             const std::vector<WeightingTask>& tasks) const {
  if (types_.size() == 1) return {tasks.size(), {1}};
  GatheredGram& gram = source.gram(alone ? pick(images_, chosen) : images_, layers.terms);
  const auto timer = workspace_.job.time("svm");
  const WeightingSample learning{.positions = alone ? first_indices(chosen.size()) : chosen,
                                 .labels = sample_labels_.subset(chosen),
                                 .folds = pick(folds_, chosen),
                                 .terms_of_folds = layers.of_folds};
  return learn_weights(source, gram, key_for(source, layers).with("weights", chosen), grid_, options_, learning, tasks);
}

std::vector<WeightingTask> CrossValidation::at_each_sigma() const {
  std::vector<WeightingTask> tasks(grid_.sigmas.size());
  for (std::size_t s = 0; s < tasks.size(); ++s) tasks[s].sigma = s;
  return tasks;
}

std::vector<double> CrossValidation::for_all_types(const std::vector<double>& weights) const {
  std::vector<double> all(workspace_.store.feature_count());
  for (std::size_t t = 0; t < types_.size(); ++t) all[types_[t]] = weights[t];
  return all;
}

// A type stays if it has weight at any sigma.
void CrossValidation::drop_useless_types(BlockSource& source, const std::vector<double>& distances) {
  const Indices chosen = screening_images(workspace_, options_, sample());
  if (chosen.empty()) return;
  const auto weights =
      weights_on(chosen, /*alone=*/true, source, layers_of(source.encoder(), distances), at_each_sigma());
  std::erase_if(types_, [&](std::size_t type) {
    return std::ranges::all_of(weights, [&](const std::vector<double>& at_sigma) { return at_sigma[type] == 0; });
  });
}

void CrossValidation::add(BlockSource& source, const Indices& classes, const std::vector<double>& distances) {
  const Encoder& encoder = source.encoder();
  const bool is_first_set = weights_.empty();
  if (is_first_set) drop_useless_types(source, distances);
  const Layers layers = layers_of(encoder, distances);
  if (is_first_set) {
    // Unless tuning is spread, it needs the matrices of all images anyway.
    weights_ = weights_on(learning_images(workspace_, sample(), options_.seed), plan_.spread_tuning, source, layers,
                          at_each_sigma());
  }
  InnerSvms svms{.images = images_,
                 .folds = folds_,
                 .classes = classes,
                 .layers = layers.terms,
                 .costs = grid_.costs,
                 .key = key_for(source, layers)};
  for (const std::vector<double>& weights : weights_) svms.key = svms.key.with(weights);

  for (const int fold : sorted_set(folds_)) {
    if (svms.kernels.empty() || encoder.size() > distances.size()) {
      FoldKernels& own =
          svms.kernels.emplace_back(FoldKernels{.layers = pick(svms.layers, sorted_set(layers.of_folds[fold]))});
      for (std::size_t s = 0; s < grid_.sigmas.size(); ++s)
        own.mixes.push_back(grid_.mix(weights_[s], s, layers.of_folds[fold]));
    }
    svms.kernels.back().folds.push_back(fold);
  }
  judge_inner_folds(source, svms, plan_, decisions_);
  sets_.push_back({classes, distances});
}

std::vector<std::vector<double>> CrossValidation::outside_errors() const {
  const std::size_t first = sample_labels_.size();
  const Targets labels = workspace_.labels({images_.data() + first, images_.data() + images_.size()});
  std::vector<std::vector<double>> own;
  for (const std::size_t point : decisions_.own_points()) {
    auto& errors = own.emplace_back();
    for (std::size_t c = 0; c < workspace_.class_count(); ++c) {
      const std::vector<float> values = decisions_.at(point).column(c, {first, images_.size()});
      errors.push_back(decisions_.inseparable(point) ? NAN : error_rate(values, labels, c));
    }
  }
  return workspace_.job.pool(std::move(own));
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

GridPoint CrossValidation::best_point(const std::vector<double>& scores, bool lean_narrow) const {
  // Ties go to the smaller cost, then to the middle of the sigmas.
  std::vector<std::tuple<double, std::size_t, double, std::size_t>> ranking;
  for (std::size_t s = 0; s < grid_.sigmas.size(); ++s) {
    const double off_middle = std::abs(static_cast<double>(s) - static_cast<double>(grid_.sigmas.size() - 1) / 2);
    for (std::size_t c = 0; c < grid_.costs.size(); ++c)
      ranking.emplace_back(-scores[grid_.at(s, c)], c, off_middle, s);
  }
  std::sort(ranking.begin(), ranking.end());
  const auto [least_loss, cost, off_middle, sigma] = ranking[0];
  const double best = std::max(0.0, -least_loss);
  const double standard_error = std::sqrt(best * (1 - best) / static_cast<double>(sample_labels_.size()));
  for (const auto& [loss, c, off, s] : ranking) {
    if (lean_narrow && s + 1 == sigma && loss < least_loss + standard_error) return {s, c};
  }
  return {sigma, cost};
}

std::vector<double> CrossValidation::scores_on(const Indices& rows, bool by_loss) const {
  const Indices own = decisions_.own_points(), classes = first_indices(workspace_.class_count());
  const Targets labels = sample_labels_.subset(rows);
  std::vector<double> scores(own.size(), -1);
  parallel_for(own.size(), [&](std::size_t i) {
    if (decisions_.inseparable(own[i])) return;
    const Matrix values = rows_of(decisions_.at(own[i]), rows);
    scores[i] = by_loss ? std::exp(-held_out_loss(values, classes, labels) / static_cast<double>(rows.size()))
                        : held_out_score(values, labels, options_.balance);
  });
  return workspace_.job.pool(std::move(scores));
}

void CrossValidation::choose(Tuning& tuning, bool lean_narrow) {
  Job& job = workspace_.job;
  const auto timer = job.time("svm");
  const Indices rows = first_indices(sample_labels_.size());
  tuning.scores = scores_on(rows, /*by_loss=*/false);
  if (options_.chooses_by_loss()) tuning.likelihoods = scores_on(rows, /*by_loss=*/true);
  chosen_ = best_point(options_.chooses_by_loss() ? tuning.likelihoods : tuning.scores, lean_narrow);
  const std::size_t best = grid_.at(chosen_.sigma, chosen_.cost);
  if (const auto label = decisions_.inseparable(best)) refuse_hard_margin(workspace_.dataset.classes[*label]);
  tuning.weights = for_all_types(weights_[chosen_.sigma]);
  tuning.sigma = grid_.sigmas[chosen_.sigma];
  tuning.cost = grid_.costs[chosen_.cost];
  std::vector<Calibration> rule;
  if (std::ranges::binary_search(decisions_.own_points(), best)) {
    rule.push_back(fit_calibration(decisions_.at(best), sample_labels_, options_.balance));
  }
  tuning.calibration = job.pool(std::move(rule))[0];
}

void CrossValidation::adopt(const Tuning& earlier, const SourceOfSet& source_of,
                            const std::vector<Indices>& classes_of_sets) {
  chosen_ = {.sigma = grid_.sigmas.size() / 2,
             .cost = std::min(place_in(grid_.costs, earlier.cost), grid_.costs.size() - 1)};
  types_ = features_of(earlier.terms(0));
  weights_.assign(grid_.sigmas.size(), pick(earlier.weights, types_));
  for (std::size_t set = 0; set < classes_of_sets.size(); ++set) {
    std::vector<double> distances = earlier.distances[set];
    for (double& distance : distances) distance *= earlier.sigma / grid_.sigmas[chosen_.sigma];
    add(source_of(set), classes_of_sets[set], distances);
  }
}

}  // namespace imk

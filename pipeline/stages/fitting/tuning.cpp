#include "pipeline/stages/fitting/tuning.hpp"

#include <algorithm>

#include "io/error.hpp"
#include "pipeline/evaluation/metrics.hpp"
#include "pipeline/runtime/tasks.hpp"
#include "pipeline/stages/fitting/weighting.hpp"

namespace imk {
namespace {

constexpr std::size_t kInnerFolds = 3;
constexpr double kInnerTrainShare = 1 - 1.0 / kInnerFolds;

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

CrossValidation::CrossValidation(const Workspace& workspace, const Options& options, const Indices& sample,
                                 const Indices& outside)
    : workspace_(workspace),
      options_(options),
      grid_(options, workspace.store.feature_count()),
      images_(sample),
      sample_size_(sample.size()),
      inseparable_(grid_.size()) {
  folds_ =
      stratified_folds(workspace.labels(sample), pick(workspace.dataset.units, sample), kInnerFolds, options.seed + 1);
  for (std::size_t fold = 0; fold < kInnerFolds; ++fold)
    partitions_.push_back(hold_out(folds_, static_cast<int>(fold)));
  Partition& outer = partitions_.emplace_back(Partition{first_indices(sample.size())});
  for (const std::size_t image : outside) {
    outer.test.push_back(images_.size());
    images_.push_back(image);
  }
  std::erase_if(partitions_, [](const Partition& partition) { return partition.test.empty(); });
  labels_ = workspace.labels(images_);
  decisions_.assign(grid_.size(), Matrix(images_.size(), workspace.class_count()));
}

void CrossValidation::add(BlockSource& source, const Indices& classes, const std::vector<double>& distances) {
  Job& job = workspace_.job;
  const KernelTerms terms = grid_.layers(distances);
  GatheredGram& layers = source.gram(images_, terms);
  const auto timer = job.time("svm");
  io::Key key = source.key(images_, terms).with(labels_, grid_.costs);
  if (grid_.learns_weights && learned_weights_.empty()) {
    const Indices sample(images_.data(), images_.data() + sample_size_);
    learned_weights_ =
        learn_weights(source, layers, key, grid_, options_,
                      {.labels = workspace_.labels(sample), .folds = folds_, .contents = workspace_.contents(sample)});
  }
  for (const auto& weights : learned_weights_) key = key.with(weights);
  Tasks tasks{"tuning"};
  for (const Partition& partition : partitions_) {
    for (const std::size_t label : classes) {
      const auto own = std::count(labels_.begin(), labels_.end(), label);
      tasks.costs.push_back(static_cast<double>(partition.train.size()) * std::sqrt(static_cast<double>(own) + 1));
    }
  }
  for (std::size_t point = 0; point < grid_.size(); point += grid_.costs.size()) {
    const std::size_t pair = point / grid_.costs.size();
    const std::size_t weighting = pair / grid_.sigmas.size(), sigma = pair % grid_.sigmas.size();
    const PrecomputedGram gram = layers.for_libsvm(grid_.mix(weights_at(weighting, sigma), sigma), tasks);
    // For each cost, the held-out images' values, or none if there is no hard margin.
    const auto results = map_tasks<std::vector<std::vector<float>>>(job, tasks, [&](std::size_t task) {
      const Partition& partition = partitions_[task / classes.size()];
      const auto label = static_cast<int>(classes[task % classes.size()]);
      return source.journal().remember(key.with(point, partition.test, label), [&] {
        std::vector<std::vector<float>> by_cost;
        for (const Svm& svm : train_one_against_rest(gram, partition.train, labels_, label, grid_.costs)) {
          auto& values = by_cost.emplace_back(svm.separable() ? partition.test.size() : 0);
          for (std::size_t i = 0; i < values.size(); ++i) {
            values[i] = static_cast<float>(svm.decision(gram, partition.test[i]));
          }
        }
        return by_cost;
      });
    });
    for (std::size_t task = 0; task < results.size(); ++task) {
      const Indices& test = partitions_[task / classes.size()].test;
      const std::size_t label = classes[task % classes.size()];
      for (std::size_t cost = 0; cost < grid_.costs.size(); ++cost) {
        const auto& values = results[task][cost];
        if (values.empty()) inseparable_[point + cost] = workspace_.dataset.classes[label];
        for (std::size_t i = 0; i < values.size(); ++i) decisions_[point + cost].at(test[i])[label] = values[i];
      }
    }
  }
}

const std::vector<double>& CrossValidation::weights_at(std::size_t weighting, std::size_t sigma) const {
  return grid_.learns_weights ? learned_weights_[sigma] : grid_.weightings[weighting];
}

Matrix CrossValidation::rows(std::size_t point, Range range) const {
  Matrix part(range.size(), decisions_[point].columns);
  std::copy_n(decisions_[point].at(range.first), part.values.size(), part.at(0));
  return part;
}

Matrix CrossValidation::outside_decisions(std::size_t point) const {
  return rows(point, {sample_size_, images_.size()});
}

void CrossValidation::choose(Tuning& tuning) const {
  const auto timer = workspace_.job.time("svm");
  const std::vector<int> labels(labels_.data(), labels_.data() + sample_size_);
  tuning.scores = map_tasks<double>(workspace_.job, equal_tasks("scoring", grid_.size()), [&](std::size_t point) {
    if (!inseparable_[point].empty()) return -1.0;
    const Matrix decisions = rows(point, {0, sample_size_});
    const Calibration rule = options_.balance ? fit_calibration(decisions, labels, true) : Calibration();
    Confusion confusion(decisions.columns);
    for (std::size_t r = 0; r < decisions.rows; ++r) confusion.add(labels[r], rule.winner(decisions.row(r)));
    return options_.balance ? confusion.balanced_accuracy() : confusion.accuracy();
  });
  // Ties go to the smaller cost, then to the middle of the sigmas, then to even weights.
  std::vector<std::tuple<double, std::size_t, double, std::size_t, std::size_t>> ranking;
  for (std::size_t w = 0; w < grid_.weightings.size(); ++w) {
    for (std::size_t s = 0; s < grid_.sigmas.size(); ++s) {
      const double off_middle = std::abs(static_cast<double>(s) - static_cast<double>(grid_.sigmas.size() - 1) / 2);
      for (std::size_t c = 0; c < grid_.costs.size(); ++c) {
        ranking.emplace_back(-tuning.scores[grid_.at(w, s, c)], c, off_middle, w, s);
      }
    }
  }
  const auto [loss, cost, off_middle, weighting, sigma] = *std::min_element(ranking.begin(), ranking.end());
  const std::size_t best = grid_.at(weighting, sigma, cost);
  if (!inseparable_[best].empty()) refuse_hard_margin(inseparable_[best]);
  tuning.weighting = weighting;
  tuning.weights = weights_at(weighting, sigma);
  tuning.sigma = grid_.sigmas[sigma];
  tuning.cost = grid_.costs[cost];
  if (workspace_.job.world.is_root()) {
    tuning.calibration = fit_calibration(rows(best, {0, sample_size_}), labels, options_.balance);
  }
  workspace_.job.share(tuning.calibration);
}

bool needs_inner_folds(const Options& options, std::size_t features) {
  // The model and the report need them for calibration, even where there is nothing to choose.
  return options.sigmas.size() * options.costs.size() * features > 1 || options.balance || !options.no_model ||
         !options.no_report;
}

double tuning_memory(const Workload& work, double sample) {
  const double trained = std::min(sample, work.largest_train);
  if (!work.sweep && !needs_inner_folds(work.options, work.features.size())) return trained * work.item_bytes();
  const double images = work.sweep ? std::min(work.images, 2 * trained) : trained;  // a sweep adds as many test images
  const Grid grid(work.options, work.features.size());
  const double decisions = kFloatBytes * static_cast<double>(grid.size()) * images * work.classes;
  const GatheredSize size{.images = images,
                          .layers = static_cast<double>(grid.sigmas.size() * work.features.size()),
                          .problems = (kInnerFolds + 1) * work.classes,
                          .problem_images = kInnerTrainShare * trained};
  return gathered_memory(work, size) + work.ranks_per_node * decisions + weighting_memory(work, trained);
}

double tuning_checkpoint_disk(const Workload& work, double sample) {
  const auto layers = static_cast<double>(work.options.sigmas.size() * work.features.size());
  return layers * tile_bytes(std::min(sample, work.largest_train));
}

void add_tuning_effort(const Workload& work, double sample, const Speeds& speeds, Effort& effort) {
  constexpr double kFurtherSigma = 0.15;  // of the first one's time
  effort.select += speeds.select * sample;
  if (!needs_inner_folds(work.options, work.features.size())) return;
  const Grid grid(work.options, work.features.size());
  const double ladder = 1 + kFurtherSigma * static_cast<double>(grid.sigmas.size() - 1);
  effort.gram += speeds.gram * ladder * sample * sample / 2;
  const double one_fold = std::sqrt(work.classes) * kSvmSecondsPerEntry * std::pow(kInnerTrainShare * sample, 2);
  effort.class_svm += static_cast<double>(grid.size() * kInnerFolds) * one_fold;
  add_weighting_effort(work, sample, speeds, effort);
}

}  // namespace imk

#include "pipeline/commands/sweep.hpp"

#include <algorithm>
#include <atomic>

#include "io/text/csv.hpp"
#include "io/text/text.hpp"
#include "pipeline/arrays/eigenvalues.hpp"
#include "pipeline/evaluation/metrics.hpp"
#include "pipeline/model/feature_settings.hpp"
#include "pipeline/runtime/stored_record.hpp"
#include "pipeline/shards/descriptor_sample.hpp"
#include "pipeline/training/tuning/cross_validation.hpp"

namespace imk {

// The stored result of one setting on one fold.
struct Survey {
  Tuning tuning;
  std::vector<std::vector<double>> errors;  // on the test images, for each sigma and C, and then each class
  std::vector<double> selected_points;      // for each center set
  std::vector<double> eigenvalues;          // the smallest, for each sigma; first fold only
};

void describe(io::Like<Survey> auto& record, const auto& member) {
  member("tuning", record.tuning);
  member("errors", record.errors);
  member("selected_points", record.selected_points);
  member("eigenvalues", record.eigenvalues);
}

namespace {

constexpr std::size_t kEigenvalueImages = 300, kCountedImages = 200;

// How many different descriptors of an image enter the kernel, on average (the paper's Fig. 8).
double selected_points(const FitContext& fit, const CenterSet& centers, Images images) {
  const Workspace& workspace = fit.workspace;
  const auto timer = workspace.job.time("select");
  const Encoder encoder(fit.options, workspace.store.describer().types(), centers);
  std::atomic<std::size_t> local_count = 0;
  visit_images(workspace, "counting selections", images, [&](std::size_t /*position*/, const StoredImage& image) {
    for (std::size_t f = 0; f < workspace.store.feature_count(); ++f) {
      const std::vector<bool> selected = encoder.selected(image, f);
      local_count += std::count(selected.begin(), selected.end(), true);
    }
  });
  return static_cast<double>(workspace.job.world.allreduce_sum(local_count)) / static_cast<double>(images.size());
}

Survey survey_fold(const FitContext& fit, const Indices& test, bool with_eigenvalues) {
  const Workspace& workspace = fit.workspace;
  const Grid grid(fit.options);
  const Centers centers = find_centers(fit);
  KernelSources kernels(fit, centers);
  CrossValidation validation(fit, kernels, test);
  Survey survey{validation.tune()};
  survey.errors = validation.outside_errors();
  const Indices counted = workspace.sample_of(test, kCountedImages, fit.options.seed);
  for (const CenterSet& set : centers.sets) survey.selected_points.push_back(selected_points(fit, set, counted));
  if (with_eigenvalues) {
    const Indices sample =
        workspace.sample_of(first_indices(workspace.dataset.size()), kEigenvalueImages, fit.options.seed);
    TiledGram& gram = kernels.of(0).gram(sample, grid.layers(survey.tuning.distances[0]));
    for (std::size_t s = 0; s < grid.sigmas.size(); ++s) {
      const Matrix values = gram.matrix(grid.mix(survey.tuning.weights, s));
      if (workspace.job.world.is_root()) survey.eigenvalues.push_back(smallest_eigenvalue(values));
    }
    workspace.job.world.broadcast(survey.eigenvalues);
  }
  return survey;
}

// The columns of sweep.csv that name a setting: the first four, and the last two.
struct SettingColumns {
  std::string first, last;

  [[nodiscard]] std::string all() const { return first + "," + last; }
};

SettingColumns setting_columns(const Options& options, const Describer& describer) {
  const std::string features = describer.imported_dimension() > 0 ? kImported : io::join(options.features, "+");
  const std::string last = fmt::format("{},{}", features, options.settings.at("position-weight"));
  if (options.kernel.kind == KernelKind::kMatching) return {"matching,none,0,0", last};  // it has no centers
  const FeatureSettings chosen(options, describer.types()[0]);
  return {fmt::format("im,{},{},{}", options.settings.at("centers-from"), chosen.centers, chosen.neighbors), last};
}

std::string csv_rows(const Workspace& workspace, const Options& options, const std::vector<Survey>& folds) {
  const auto over_folds = [&](const auto& value_of) {
    std::vector<double> values;
    values.reserve(folds.size());
    for (const Survey& fold : folds) values.push_back(value_of(fold));
    return mean_and_deviation(values);
  };
  const auto index_of = [](const std::vector<double>& values, double value) {
    return static_cast<std::size_t>(std::find(values.begin(), values.end(), value) - values.begin());
  };
  const SettingColumns setting = setting_columns(options, workspace.store.describer());
  const std::size_t costs = options.costs.size();
  std::string rows;
  for (std::size_t point = 0; point < options.sigmas.size() * costs; ++point) {
    for (std::size_t c = 0; c < workspace.class_count(); ++c) {
      const std::size_t set = folds[0].selected_points.size() == 1 ? 0 : c;
      const double sigma = options.sigmas[point / costs];
      const auto error = over_folds([&](const Survey& fold) { return fold.errors[point][c]; });
      const auto nested = over_folds([&](const Survey& fold) {
        const std::size_t tuned_sigma = index_of(options.sigmas, fold.tuning.sigma);
        return fold.errors[tuned_sigma * costs + index_of(options.costs, fold.tuning.cost)][c];
      });
      rows += fmt::format("{},{:g},{:.6g},{:g},{},{:.6f},{:.6f},{:.6f},{:.2f},{}\n", setting.first, sigma,
                          sigma * over_folds([&](const Survey& fold) { return fold.tuning.distances[set][0]; }).mean,
                          options.costs[point % costs], io::csv_text(workspace.dataset.classes[c]), error.mean,
                          error.deviation, nested.mean,
                          over_folds([&](const Survey& fold) { return fold.selected_points[set]; }).mean, setting.last);
    }
  }
  return rows;
}

}  // namespace

SweepOutcome run_sweep(const Workspaces& workspaces, const std::vector<Options>& settings, const Plan& plan) {
  const Workspace& common = workspaces.begin()->second;
  Job& job = common.job;
  std::string csv =
      "kernel,centers_from,centers,neighbors,sigma,sigma_absolute,cost,class,error_rate,error_std,"
      "nested_error_rate,selected_points,features,position_weight\n";
  SweepOutcome outcome{.best_in_fold = Indices(common.dataset.fold_count())};
  std::vector<double> scores, best_scores(common.dataset.fold_count(), -HUGE_VAL);
  bool sampled = false;
  for (const Options& options : settings) {
    const Workspace& workspace = workspaces.at(types_key(options));
    const std::string setting = setting_columns(options, workspace.store.describer()).all();
    const std::string name = fmt::format("setting {} of {}", scores.size() + 1, settings.size());
    job.note(
        fmt::format("{} (kernel, centers from, centers, neighbors, features, position weight): {}", name, setting));
    std::vector<Survey> folds;
    double& score = scores.emplace_back();
    for (std::size_t fold = 0; fold < workspace.dataset.fold_count(); ++fold) {
      const FitContext fit({workspace, options, plan, fold, fmt::format("{}, fold {}", name, fold)});
      const Indices test = workspace.sample_of(fit.test, plan.tune_sample, options.seed);
      sampled = sampled || std::max(fit.train.size(), fit.test.size()) > plan.tune_sample;
      const io::Key key = fit.tuning_key().with(workspace.contents(test), workspace.labels(test).flat(), fold == 0);
      folds.push_back(
          stored_record(job, workspace.run.fits(), "survey", key, [&] { return survey_fold(fit, test, fold == 0); }));
      fit.journal->discard();
      const Tuning& tuned = folds.back().tuning;
      const double inner_score = std::ranges::max(options.chooses_by_loss() ? tuned.likelihoods : tuned.scores);
      score += inner_score;
      if (inner_score <= best_scores[fold]) continue;
      best_scores[fold] = inner_score;
      outcome.best_in_fold[fold] = scores.size() - 1;
    }
    csv += csv_rows(workspace, options, folds);
    const auto lowest = std::min_element(folds[0].eigenvalues.begin(), folds[0].eigenvalues.end());
    outcome.details["eigenvalues"].push_back({{"setting", setting},
                                              {"smallest", *lowest},
                                              {"sigma", options.sigmas[lowest - folds[0].eigenvalues.begin()]}});
  }
  outcome.best = static_cast<std::size_t>(std::max_element(scores.begin(), scores.end()) - scores.begin());
  outcome.details["best"] = outcome.details["eigenvalues"][outcome.best]["setting"];
  for (const std::size_t best : outcome.best_in_fold) {
    outcome.details["best_in_fold"].push_back(outcome.details["eigenvalues"][best]["setting"].get<std::string>());
  }
  outcome.details["eigenvalue_images"] = std::min(kEigenvalueImages, common.dataset.size());
  outcome.details["sample"] = sampled ? plan.tune_sample : 0;
  if (sampled) {
    job.warn(fmt::format("the sweep used stratified samples of {} images a fold (--tune-sample)", plan.tune_sample));
  }
  if (job.world.is_root()) io::write_text(common.run.sweep(), csv);
  return outcome;
}

}  // namespace imk

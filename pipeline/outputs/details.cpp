#include "pipeline/outputs/details.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "pipeline/arrays/eigenvalues.hpp"
#include "pipeline/options/applied.hpp"
#include "pipeline/outputs/curves.hpp"
#include "pipeline/outputs/methods.hpp"
#include "pipeline/outputs/pictures.hpp"
#include "pipeline/outputs/versions.hpp"

namespace imk {
namespace {

constexpr std::size_t kListedSkips = 200;

io::Json grid_errors(Folds folds) {
  const Options& options = folds[0].options;
  std::vector errors(options.sigmas.size(), std::vector<double>(options.costs.size()));
  for (const FitResult& fit : folds) {
    for (std::size_t point = 0; point < fit.tuning.scores.size(); ++point) {
      const double score = fit.tuning.scores[point];
      const double error = score < 0 ? NAN : 1 - score;  // a point without a hard margin becomes null
      errors[point / options.costs.size()][point % options.costs.size()] += error / static_cast<double>(folds.size());
    }
  }
  const auto as_text = [](const std::vector<double>& values) {
    io::Json texts;
    for (const double value : values) texts.push_back(fmt::format("{:g}", value));
    return texts;
  };
  return {{"sigmas", as_text(options.sigmas)}, {"costs", as_text(options.costs)}, {"errors", errors}};
}

io::Json gram_fields(const FitResult& fit) {
  const Workspace& workspace = fit.workspace;
  const auto& [images, gram] = fit.gram;
  if (!workspace.job.world.is_root()) return nullptr;
  std::vector<double> rounded;
  for (const float value : gram.values) rounded.push_back(std::round(1e4 * value) / 1e4);
  std::vector<std::string> names;
  for (const std::size_t image : images) names.push_back(workspace.dataset.text_of(workspace.dataset.labels.of(image)));
  return {{"labels", names}, {"values", rounded}, {"smallest_eigenvalue", smallest_eigenvalue(gram)}};
}

// The 5th, 25th, 50th, 75th and 95th percentile, if there are any values.
std::vector<float> percentiles(std::vector<float> values) {
  std::vector<float> points;
  std::sort(values.begin(), values.end());
  for (const std::size_t percent : {5, 25, 50, 75, 95}) {
    if (!values.empty()) points.push_back(values[(values.size() - 1) * percent / 100]);
  }
  return points;
}

io::Json class_details(Folds folds) {
  std::vector<std::pair<std::vector<float>, std::vector<float>>> ranges;
  for_each_class(folds, [&](std::size_t c, const std::vector<float>& values, const Targets& labels) {
    std::vector<float> own, others;
    for (std::size_t r = 0; r < values.size(); ++r) {
      if (values[r] > kAbsentClass) (labels.has(r, c) ? own : others).push_back(values[r]);
    }
    ranges.emplace_back(percentiles(std::move(own)), percentiles(std::move(others)));
  });
  io::Json classes;
  const auto or_null = [](const std::vector<float>& points) { return points.empty() ? io::Json() : io::Json(points); };
  for (const auto& [own, others] : folds[0].workspace.job.world.gather(std::move(ranges))) {
    double support = 0;
    for (const FitResult& fit : folds) {
      support += static_cast<double>(fit.svms.support_counts[classes.size()]) / static_cast<double>(folds.size());
    }
    classes.push_back({{"own", or_null(own)}, {"others", or_null(others)}, {"support_vectors", support}});
  }
  return classes;
}

io::Json skipped_images(const Workspace& workspace) {
  std::vector<std::tuple<std::size_t, std::string, std::string>> own;
  for (const io::Entry& entry : workspace.entries) {
    if (!entry.problem.empty() && !entry.label.empty()) own.emplace_back(entry.number, entry.path, entry.problem);
  }
  io::Json skipped = io::Json::array();
  for (const auto& [number, path, reason] : mpi::smallest(workspace.job.world, std::move(own), kListedSkips)) {
    skipped.push_back({{"path", path}, {"reason", reason}});
  }
  return skipped;
}

io::Json approximation_of(const FitResult& fit) {
  const std::optional<Approximation>& found = fit.approximation;
  if (!found) return nullptr;
  const char* accuracy = fit.options.balance ? "balanced accuracy" : "accuracy";
  return {{"measure", fit.options.several_labels() ? "mean average precision" : accuracy},
          {"images", found->images},
          {"landmarks", found->landmarks},
          {"exact", found->exact},
          {"approximate", found->approximate}};
}

io::Json convergence(Folds folds) {
  io::Json curves = io::Json::array();
  for (const FitResult& fit : folds) {
    const Vocabulary& first = fit.centers[0][0];
    if (!first.movements.empty()) curves.push_back({{"fuzzifier", first.fuzzifier}, {"movements", first.movements}});
  }
  return curves;
}

std::string applied_options(const FitResult& fit, Config config) {
  const Describer& describer = fit.workspace.store.describer();
  const RunTraits run{
      .has_images = describer.imported_dimension() == 0,
      .draws_folds = fit.workspace.dataset.protocol<Protocol::kGivenFolds, .has_landmarks = fit.solver.landmarks> 0,
      .has_deep_images = describer.reading().range || describer.reading().as_first_release};
  const std::vector<Options> all = config.sweep ? expand_sweep(config.settings) : std::vector{fit.options};
  config.settings = applied_settings(config.settings, all, run);
  return to_toml(config);
}

}  // namespace

void write_details(Folds folds, const Evaluation& evaluation, const Config& config, const io::Json& sweep,
                   const std::vector<std::string>& warnings) {
  const Workspace& workspace = folds[0].workspace;
  io::Json details{{"options", applied_options(folds[0], config)},
                   {"methods", methods_paragraph(folds, config.sweep)},
                   {"versions", dependency_versions()},
                   {"corpus", config.corpus},
                   {"grid", grid_errors(folds)},
                   {"approximation", approximation_of(folds[0])},
                   {"gram", gram_fields(folds[0])},
                   {"classes", class_details(folds)},
                   {"convergence", convergence(folds)},
                   {"skipped", skipped_images(workspace)},
                   {"sweep", sweep},
                   {"warnings", warnings}};
  details.update(report_curves(workspace, evaluation));
  const io::Json pictures = report_pictures(folds, evaluation.held_out);
  if (!workspace.job.world.is_root()) return;
  details.update(pictures);
  io::write_json(workspace.run.details(), details, -1);
}

}  // namespace imk

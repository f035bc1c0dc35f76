#include "pipeline/outputs/details.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "pipeline/arrays/eigenvalues.hpp"
#include "pipeline/options/applied.hpp"
#include "pipeline/outputs/methods.hpp"
#include "pipeline/outputs/pictures.hpp"
#include "pipeline/outputs/versions.hpp"

namespace imk {
namespace {

constexpr std::size_t kListedSkips = 200, kCoveragePoints = 100, kDrawnCurves = 6, kSimilarityBins = 10;

// The error on the inner folds at each σ and C, averaged over the outer folds.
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

// The percentiles of one SVM's decision values, on the held-out images of its class and on all other held-out images.
struct ClassPercentiles {
  std::vector<float> members, others;

  static auto fields(auto& self) { return std::tie(self.members, self.others); }
};

io::Json class_details(Folds folds) {
  std::vector<ClassPercentiles> ranges;
  for_each_class(folds, [&](std::size_t c, const std::vector<float>& values, const Targets& labels) {
    std::vector<float> members, others;
    for (std::size_t r = 0; r < values.size(); ++r) {
      if (values[r] > kAbsentClass) (labels.has(r, c) ? members : others).push_back(values[r]);
    }
    ranges.push_back({percentiles(std::move(members)), percentiles(std::move(others))});
  });
  io::Json classes;
  const auto or_null = [](const std::vector<float>& points) { return points.empty() ? io::Json() : io::Json(points); };
  for (const auto& [members, others] : folds[0].workspace.job.world.gather(std::move(ranges))) {
    double support = 0;
    for (const FitResult& fit : folds) {
      support += static_cast<double>(fit.svms.support_counts[classes.size()]) / static_cast<double>(folds.size());
    }
    classes.push_back({{"own", or_null(members)}, {"others", or_null(others)}, {"support_vectors", support}});
  }
  return classes;
}

io::Json skipped_images(const Workspace& workspace) {
  std::vector<std::tuple<std::size_t, std::string, std::string>> local;
  for (const io::Entry& entry : workspace.entries) {
    if (!entry.problem.empty() && !entry.label.empty()) local.emplace_back(entry.number, entry.path, entry.problem);
  }
  io::Json skipped = io::Json::array();
  for (const auto& [number, path, reason] : mpi::smallest(workspace.job.world, std::move(local), kListedSkips)) {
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

// config.toml, with only the options that had an effect on this run.
std::string applied_options(const FitResult& fit, Config config) {
  const Describer& describer = fit.workspace.store.describer();
  const bool draws_folds = fit.workspace.dataset.protocol < Protocol::kGivenFolds;
  const RunTraits run{.has_images = describer.imported_dimension() == 0,
                      .draws_folds = draws_folds,
                      .has_landmarks = fit.solver.landmarks > 0,
                      .has_deep_images = describer.reading().range || describer.reading().as_first_release};
  const std::vector<Options> all = config.sweep ? expand_sweep(config.settings) : std::vector{fit.options};
  config.settings = applied_settings(config.settings, all, run);
  return to_toml(config);
}

// Sorts the most confident prediction first.
struct RankedPrediction {
  double minus_probability = 0;
  std::size_t entry = 0;
  bool is_right = false;

  auto operator<=>(const RankedPrediction&) const = default;  // NOLINT(modernize-use-nullptr)
};

// Collective. The accuracy of the most confident 1%, 2%, ... of the predictions.
io::Json coverage(const Job& job, const std::vector<HeldOutImage>& held_out) {
  std::vector<RankedPrediction> ranked;
  ranked.reserve(held_out.size());
  for (const HeldOutImage& row : held_out) ranked.push_back({-row.probability, row.entry, row.right()});
  ranked = mpi::sample_sort(job.world, std::move(ranked), std::identity());
  const std::size_t total = job.world.allreduce_sum(ranked.size());
  std::size_t taken = job.world.exscan_sum(ranked.size());
  std::size_t right = job.world.exscan_sum(std::ranges::count(ranked, true, &RankedPrediction::is_right));
  std::vector<std::array<double, 3>> local;
  for (const auto& [minus_probability, entry, is_right] : ranked) {
    right += is_right ? 1 : 0;
    ++taken;
    const bool reaches_next_point = taken * kCoveragePoints / total > (taken - 1) * kCoveragePoints / total;
    if (reaches_next_point)
      local.push_back({static_cast<double>(taken), static_cast<double>(right), -minus_probability});
  }
  io::Json points;
  for (const auto& [images, hits, probability] : job.world.gather(std::move(local))) {
    points.push_back(
        {{"coverage", images / static_cast<double>(total)}, {"accuracy", hits / images}, {"probability", probability}});
  }
  return points;
}

io::Json curve_of(const std::string& name, double auc, const std::vector<CurvePoint>& points) {
  io::Json rows;
  for (const CurvePoint& point : points) {
    const io::Json threshold = std::isnan(point.threshold) ? io::Json() : io::Json(point.threshold);
    const io::Json row{threshold, point.recall, point.false_positive_rate, point.precision};
    if (rows.empty() || rows.back() != row) rows.push_back(row);
  }
  return {{"name", name}, {"auc", auc}, {"points", rows}};
}

// The mean of the classes' curves at each step of recall. It has no thresholds.
io::Json mean_curve(const std::vector<ClassScores>& classes) {
  const auto count = static_cast<double>(classes.size());
  std::vector<CurvePoint> mean(classes[0].curve.size(), {.threshold = NAN});
  double auc = 0;
  for (const ClassScores& scores : classes) {
    auc += scores.auc.value / count;
    for (std::size_t step = 0; step < mean.size(); ++step) {
      mean[step].recall = static_cast<double>(step + 1) / static_cast<double>(mean.size());
      mean[step].false_positive_rate += scores.curve[step].false_positive_rate / count;
      mean[step].precision += scores.curve[step].precision / count;
    }
  }
  return curve_of(fmt::format("mean of {} classes", classes.size()), auc, mean);
}

// Each class's curve. With many classes, their mean curve and the curves with the lowest AUC.
io::Json class_curves(const std::vector<std::string>& names, const std::vector<ClassScores>& classes) {
  Indices drawn = first_indices(classes.size());
  std::erase_if(drawn, [&](std::size_t c) { return classes[c].curve.empty(); });
  io::Json curves = io::Json::array();
  if (drawn.size() > kDrawnCurves) {
    curves.push_back(mean_curve(pick(classes, drawn)));
    std::ranges::stable_sort(drawn, {}, [&](std::size_t c) { return classes[c].auc.value; });
    drawn.resize(kDrawnCurves - 1);
  }
  for (const std::size_t c : drawn) curves.push_back(curve_of(names[c], classes[c].auc.value, classes[c].curve));
  return curves;
}

// Collective. Accuracy in bins of the similarity to the nearest training image, from the most similar bin down.
io::Json accuracy_by_similarity(const Workspace& workspace, const std::vector<HeldOutImage>& held_out) {
  io::Json bins = io::Json::array();
  const Copies& copies = workspace.dataset.copies;
  if (copies.nearest_training.empty()) return bins;
  std::vector<std::vector<GroupValue>> hits(kSimilarityBins);
  for (const HeldOutImage& row : held_out) {
    const float similarity = copies.nearest_training[row.image];
    if (std::isnan(similarity)) continue;
    const auto bin = static_cast<std::size_t>(kSimilarityBins * std::max(0.0, double{similarity}));
    hits[std::min(bin, kSimilarityBins - 1)].push_back({row.scored.unit, row.right() ? 1 : 0});
  }
  for (std::size_t bin = kSimilarityBins; bin-- > 0;) {
    const GroupSums sums = sums_by_unit(workspace.job.world, std::move(hits[bin]));
    if (sums.images() == 0) continue;
    bins.push_back({{"from", static_cast<double>(bin) / kSimilarityBins},
                    {"to", static_cast<double>(bin + 1) / kSimilarityBins},
                    {"images", sums.images()}});
    rate_of(sums).add_to(bins.back(), "accuracy");
  }
  return bins;
}

io::Json report_curves(const Workspace& workspace, const Evaluation& evaluation) {
  io::Json confidence;
  for (const ConfidenceBin& bin : evaluation.confidence) {
    confidence.push_back({{"count", bin.count}, {"probability", bin.probability}, {"share_right", bin.share_right}});
  }
  return {{"curves", class_curves(workspace.dataset.classes, evaluation.classes)},
          {"flagging", class_curves({"positive"}, {evaluation.flagging.value_or(ClassScores())})},
          {"confidence", confidence},
          {"coverage", coverage(workspace.job, evaluation.held_out)},
          {"similarity", accuracy_by_similarity(workspace, evaluation.held_out)}};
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

#include "pipeline/outputs/details.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "pipeline/arrays/eigenvalues.hpp"
#include "pipeline/outputs/pictures.hpp"
#include "pipeline/outputs/versions.hpp"
#include "pipeline/training/approximation.hpp"

namespace imk {
namespace {

constexpr std::size_t kGramImages = 208, kCoveragePoints = 100, kListedSkips = 200;

io::Json grid_errors(std::deque<Fit>& folds) {
  const Grid grid(folds[0].options());
  std::vector errors(grid.sigmas.size(), std::vector<double>(grid.costs.size()));
  for (Fit& fit : folds) {
    const Tuning& tuning = fit.tuning();
    if (tuning.scores.empty()) return nullptr;
    for (std::size_t s = 0; s < grid.sigmas.size(); ++s) {
      for (std::size_t c = 0; c < grid.costs.size(); ++c) {
        const double score = tuning.scores[tuning.weighting * grid.size() + grid.at(s, c)];
        errors[s][c] += score < 0 ? NAN : (1 - score) / static_cast<double>(folds.size());  // no hard margin: null
      }
    }
  }
  const auto as_text = [](const std::vector<double>& values) {
    io::Json texts;
    for (const double value : values) texts.push_back(fmt::format("{:g}", value));
    return texts;
  };
  return {{"sigmas", as_text(grid.sigmas)}, {"costs", as_text(grid.costs)}, {"errors", errors}};
}

io::Json gram_sample(Fit& fit) {
  const Workspace& workspace = fit.workspace();
  Indices images = fit.sample_of(fit.train(), kGramImages);
  const Targets& labels = workspace.dataset.labels;
  std::stable_sort(images.begin(), images.end(),
                   [&](auto a, auto b) { return std::ranges::lexicographical_compare(labels.of(a), labels.of(b)); });
  const KernelTerms terms = fit.tuning().terms(0);
  const Matrix gram = fit.source(0).gram(images, terms).matrix(only_layer());
  if (!workspace.job.world.is_root()) return nullptr;
  std::vector<double> rounded;
  for (const float value : gram.values) rounded.push_back(std::round(1e4 * value) / 1e4);
  std::vector<std::string> names;
  for (const std::size_t image : images) names.push_back(workspace.dataset.text_of(labels.of(image)));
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

io::Json class_details(std::deque<Fit>& folds) {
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
  for (const auto& [own, others] : folds[0].workspace().job.collect(std::move(ranges))) {
    double support = 0;
    for (const Fit& fit : folds) {
      support += static_cast<double>(fit.support_counts()[classes.size()]) / static_cast<double>(folds.size());
    }
    classes.push_back({{"own", or_null(own)}, {"others", or_null(others)}, {"support_vectors", support}});
  }
  return classes;
}

// Accuracy among the most confident images, as more and more are taken.
io::Json coverage(const Job& job, const HeldOut& held_out) {
  using Turn = std::tuple<double, std::size_t, bool>;  // minus the probability, the entry, and whether it is right
  std::vector<Turn> turns;
  for (const HeldOutImage& row : held_out) turns.emplace_back(-row.probability, row.entry, row.right);
  turns = io::sorted(job, std::move(turns), std::identity());
  const std::size_t total = job.sum(turns.size());
  std::size_t taken = job.before(turns.size());
  std::size_t right = job.before(std::ranges::count_if(turns, [](const Turn& turn) { return std::get<bool>(turn); }));
  std::vector<std::array<double, 3>> own;
  for (const auto& [minus_probability, entry, is_right] : turns) {
    right += is_right ? 1 : 0;
    ++taken;
    if (taken * kCoveragePoints / total == (taken - 1) * kCoveragePoints / total) continue;
    own.push_back({static_cast<double>(taken), static_cast<double>(right), -minus_probability});
  }
  io::Json points;
  for (const auto& [images, hits, probability] : job.collect(std::move(own))) {
    points.push_back(
        {{"coverage", images / static_cast<double>(total)}, {"accuracy", hits / images}, {"probability", probability}});
  }
  return points;
}

io::Json skipped_images(const Workspace& workspace) {
  std::vector<std::tuple<std::size_t, std::string, std::string>> own;
  for (const io::Entry& entry : workspace.entries) {
    if (!entry.problem.empty() && !entry.label.empty()) own.emplace_back(entry.number, entry.path, entry.problem);
  }
  io::Json skipped = io::Json::array();
  for (const auto& [number, path, reason] : io::least(workspace.job, std::move(own), kListedSkips)) {
    skipped.push_back({{"path", path}, {"reason", reason}});
  }
  return skipped;
}

io::Json approximation_of(Fit& fit) {
  const std::optional<Approximation> found = measure_approximation(fit);
  if (!found) return nullptr;
  const char* accuracy = fit.options().balance ? "balanced accuracy" : "accuracy";
  return {{"measure", fit.options().several_labels() ? "mean average precision" : accuracy},
          {"images", found->images},
          {"landmarks", found->landmarks},
          {"exact", found->exact},
          {"approximate", found->approximate}};
}

io::Json convergence(std::deque<Fit>& folds) {
  io::Json curves = io::Json::array();
  for (Fit& fit : folds) {
    const Vocabulary& first = fit.centers()[0][0];
    if (!first.movements.empty()) curves.push_back({{"fuzzifier", first.fuzzifier}, {"movements", first.movements}});
  }
  return curves;
}

}  // namespace

void write_details(std::deque<Fit>& folds, std::vector<Mistake> mistakes, const Config& config, const io::Json& sweep,
                   const std::vector<std::string>& warnings) {
  const Workspace& workspace = folds[0].workspace();
  const HeldOut held_out = held_out_results(folds);
  io::Json details{{"options", to_toml(config)},
                   {"versions", dependency_versions()},
                   {"corpus", config.corpus},
                   {"grid", grid_errors(folds)},
                   {"approximation", approximation_of(folds[0])},
                   {"gram", gram_sample(folds[0])},
                   {"classes", class_details(folds)},
                   {"coverage", coverage(workspace.job, held_out)},
                   {"convergence", convergence(folds)},
                   {"skipped", skipped_images(workspace)},
                   {"sweep", sweep},
                   {"warnings", warnings}};
  const io::Json pictures = report_pictures(folds[0], held_out, std::move(mistakes));
  if (!workspace.job.is_first()) return;
  details.update(pictures);
  io::write_json(workspace.run.details(), details, -1);
}

}  // namespace imk

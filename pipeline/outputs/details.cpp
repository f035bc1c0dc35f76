#include "pipeline/outputs/details.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "pipeline/arrays/eigenvalues.hpp"
#include "pipeline/outputs/pictures.hpp"
#include "pipeline/outputs/versions.hpp"
#include "pipeline/rows/warnings.hpp"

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
  Indices images = fit.sample_of(fit.partition().train, kGramImages);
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

// The 5th, 25th, 50th, 75th and 95th percentile; null for no values.
io::Json percentiles(std::vector<float> values) {
  io::Json points;
  std::sort(values.begin(), values.end());
  for (const std::size_t percent : {5, 25, 50, 75, 95}) {
    if (!values.empty()) points.push_back(values[(values.size() - 1) * percent / 100]);
  }
  return points;
}

io::Json class_details(std::deque<Fit>& folds, const HeldOut& held_out) {
  std::vector<double> support(folds[0].workspace().class_count());
  for (Fit& fit : folds) {
    for (std::size_t c = 0; c < support.size(); ++c) {
      support[c] += static_cast<double>(fit.support_counts()[c]) / static_cast<double>(folds.size());
    }
  }
  io::Json classes;
  for (std::size_t c = 0; c < support.size(); ++c) {
    std::vector<float> own, others;
    for (std::size_t r = 0; r < held_out.labels.size(); ++r) {
      const float value = held_out.decisions[r][c];
      if (value > kAbsentClass) (held_out.labels.has(r, c) ? own : others).push_back(value);
    }
    classes.push_back({{"own", percentiles(own)}, {"others", percentiles(others)}, {"support_vectors", support[c]}});
  }
  return classes;
}

// Accuracy among the most confident images, as more and more are taken.
io::Json coverage(const HeldOut& held_out) {
  Indices order = first_indices(held_out.images.size());
  std::stable_sort(order.begin(), order.end(),
                   [&](auto a, auto b) { return held_out.probabilities[a] > held_out.probabilities[b]; });
  io::Json points;
  double right = 0;
  for (std::size_t taken = 1; taken <= order.size(); ++taken) {
    const std::size_t r = order[taken - 1];
    right += held_out.is_right(r) ? 1 : 0;
    if (taken * kCoveragePoints / order.size() == (taken - 1) * kCoveragePoints / order.size()) continue;
    points.push_back({{"coverage", static_cast<double>(taken) / static_cast<double>(order.size())},
                      {"accuracy", right / static_cast<double>(taken)},
                      {"probability", held_out.probabilities[r]}});
  }
  return points;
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

void write_details(std::deque<Fit>& folds, const std::vector<std::vector<Mistake>>& mistakes, const Config& config,
                   const io::Json& sweep) {
  const Workspace& workspace = folds[0].workspace();
  const io::Json gram = gram_sample(folds[0]);
  for (Fit& fit : folds) fit.centers();  // collective, and a fit whose results were loaded has not needed them yet
  if (!workspace.job.world.is_root()) return;
  const HeldOut held_out = held_out_results(folds);
  io::Json details{{"options", to_toml(config)},
                   {"versions", dependency_versions()},
                   {"corpus", config.corpus},
                   {"grid", grid_errors(folds)},
                   {"gram", gram},
                   {"classes", class_details(folds, held_out)},
                   {"coverage", coverage(held_out)},
                   {"convergence", convergence(folds)},
                   {"skipped", io::Json::array()},
                   {"sweep", sweep}};
  details["warnings"] = label_warnings(workspace.entries, folds[0].options());
  for (auto& warning : dataset_warnings(workspace.entries, workspace.dataset, workspace.shards, folds[0].options())) {
    details["warnings"].push_back(std::move(warning));
  }
  for (const io::Entry& entry : workspace.entries) {
    if (entry.problem.empty() || entry.label.empty() || details["skipped"].size() == kListedSkips) continue;
    details["skipped"].push_back({{"path", entry.path}, {"reason", entry.problem}});
  }
  details.update(report_pictures(folds, held_out, mistakes));
  io::write_json(workspace.run.details(), details, -1);
}

}  // namespace imk

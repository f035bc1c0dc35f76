#include "pipeline/report/sweep_figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace imk {
namespace {

constexpr std::size_t kClassesDrawnApart = 6;

using Families = std::map<std::string, std::vector<const SweepSetting*>>;

Families families_with_centers(const SweepTable& table) {
  Families families;
  for (const SweepSetting& setting : table.settings) {
    if (setting.centers > 0) families[setting.family()].push_back(&setting);
  }
  for (auto& family : families) {
    std::sort(family.second.begin(), family.second.end(), [](auto* a, auto* b) { return a->centers < b->centers; });
  }
  return families;
}

// The mean over classes, and each class if they are few.
LineChart against_centers(const SweepTable& table, const std::vector<const SweepSetting*>& settings,
                          const std::string& title, double SweepRow::*figure) {
  const bool rate = figure != &SweepRow::selected_points;
  LineChart chart{title, "centers", rate ? "error, %" : "selected descriptors an image", {{"mean over classes"}}, true};
  for (std::size_t c = 0; table.classes.size() <= kClassesDrawnApart && c < table.classes.size(); ++c) {
    chart.series.push_back({table.classes[c]});
  }
  for (const SweepSetting* setting : settings) {
    for (std::size_t s = 0; s < chart.series.size(); ++s) {
      const double value = s == 0 ? setting->mean_of_best(figure) : setting->best(s - 1).*figure;
      chart.series[s].points.push_back({setting->centers, rate ? 100 * value : value});
    }
  }
  return chart;
}

// A chart for each family. Families of one setting each share a chart, where their means can be compared.
std::vector<LineChart> charts_of(const SweepTable& table, const Families& families, const std::string& remark,
                                 double SweepRow::*figure) {
  std::vector<LineChart> charts;
  for (const auto& [family, settings] : families) {
    charts.push_back(against_centers(table, settings, family + remark, figure));
  }
  const bool single = std::ranges::all_of(families, [](const auto& family) { return family.second.size() == 1; });
  if (!single || families.size() < 2) return charts;
  LineChart shared = charts.front();
  shared.title = "mean over classes" + remark;
  shared.series.clear();
  for (const auto& family : families) {
    shared.series.push_back({family.first, charts[shared.series.size()].series.front().points});
  }
  return {shared};
}

Figure against_sigma(const SweepTable& table) {
  std::vector<LineChart> charts;
  for (std::size_t panel = 0; panel <= (table.classes.size() <= kClassesDrawnApart ? table.classes.size() : 0);
       ++panel) {
    LineChart& chart = charts.emplace_back(
        LineChart{panel == 0 ? "mean over classes" : table.classes[panel - 1], "σ, relative", "error, %", {}, true});
    for (const SweepSetting* setting : table.largest()) {
      Series& series = chart.series.emplace_back(Series{setting->name()});
      for (const double sigma : table.sigmas) {
        const double error =
            panel == 0 ? setting->mean_of_best(&SweepRow::error, sigma) : setting->best(panel - 1, sigma).error;
        series.points.push_back({sigma, 100 * error});
      }
    }
  }
  return line_figure("fig9_error_against_sigma", "Fig. 9: the kernels against σ",
                     "One-against-the-rest error on the test folds, at the C that is best there for each σ and class.",
                     charts);
}

}  // namespace

std::vector<Figure> sweep_figures(const SweepTable& table) {
  const Families families = families_with_centers(table);
  const auto flattering = charts_of(table, families, ": best on the test folds", &SweepRow::error);
  const auto nested = charts_of(table, families, ": nested", &SweepRow::nested_error);
  const auto selected = charts_of(table, families, "", &SweepRow::selected_points);
  std::vector<LineChart> errors;
  for (std::size_t row = 0; row < nested.size(); ++row) errors.insert(errors.end(), {flattering[row], nested[row]});
  std::vector<Figure> figures;
  if (!errors.empty()) {
    figures.push_back(
        line_figure("fig7_error_against_centers", "Fig. 7: error against centers",
                    "One-against-the-rest error. Left, as in the paper: each class at the σ and C that are best "
                    "on the test folds, which flatters. Right, nested: σ and C chosen inside the training "
                    "folds, which is what new images would get.",
                    errors));
    figures.push_back(line_figure("fig8_selected_against_centers", "Fig. 8: selected descriptors against centers",
                                  "How many different descriptors of a held-out image the centers select, on average.",
                                  selected));
  }
  figures.push_back(against_sigma(table));
  return figures;
}

}  // namespace imk

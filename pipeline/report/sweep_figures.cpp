#include "pipeline/report/sweep_figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace imk {
namespace {

constexpr std::size_t kClassesDrawnApart = 6;

std::map<std::string, std::vector<const SweepSetting*>> families_with_centers(const SweepTable& table) {
  std::map<std::string, std::vector<const SweepSetting*>> families;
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
  std::vector<LineChart> errors, selected;
  for (const auto& [family, settings] : families_with_centers(table)) {
    errors.push_back(against_centers(table, settings, family + ": best on the test folds", &SweepRow::error));
    errors.push_back(against_centers(table, settings, family + ": nested", &SweepRow::nested_error));
    selected.push_back(against_centers(table, settings, family, &SweepRow::selected_points));
  }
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

#include "pipeline/report/sweep_section.hpp"

#include <algorithm>
#include <map>

#include "io/text/csv.hpp"
#include "io/text/text.hpp"
#include "pipeline/report/sweep_table.hpp"

namespace imk {
namespace {

std::string escape_latex(const std::string& text) {
  const std::map<char, const char*> words{{'\\', "textbackslash"}, {'~', "textasciitilde"}, {'^', "textasciicircum"},
                                          {'<', "textless"},       {'>', "textgreater"},    {'|', "textbar"}};
  std::string escaped;
  for (const char letter : text) {
    if (std::string_view("&%$#_{}").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += words.contains(letter) ? fmt::format("\\{}{{}}", words.at(letter)) : std::string(1, letter);
  }
  return escaped;
}

// The paper's table I: a row for each class and a last one for their mean, and four columns for each kernel.
struct BestErrors {
  explicit BestErrors(const SweepTable& table);
  [[nodiscard]] std::string latex() const;
  [[nodiscard]] std::string csv() const;

  std::vector<std::string> kernels;
  std::vector<std::vector<std::string>> rows;  // the class; then best error, sigma, C and nested error for each kernel
};

BestErrors::BestErrors(const SweepTable& table) {
  for (const auto& name : table.classes) rows.push_back({name});
  rows.push_back({"mean"});
  const auto percent = [](double rate) { return fmt::format("{:.2f}", 100 * rate); };
  for (const SweepSetting* setting : table.largest()) {
    kernels.push_back(setting->name());
    for (std::size_t c = 0; c < table.classes.size(); ++c) {
      const SweepRow& best = setting->best(c);
      rows[c].insert(rows[c].end(), {percent(best.error), fmt::format("{:g}", best.sigma),
                                     fmt::format("{:g}", best.cost), percent(best.nested_error)});
    }
    rows.back().insert(rows.back().end(), {percent(setting->mean_of_best(&SweepRow::error)), "", "",
                                           percent(setting->mean_of_best(&SweepRow::nested_error))});
  }
}

std::string BestErrors::latex() const {
  std::string alignment = "l", names, headings;
  for (const auto& kernel : kernels) {
    alignment += "|rrrr";
    names += fmt::format(" & \\multicolumn{{4}}{{c}}{{{}}}", escape_latex(kernel));
    headings += R"( & best (\%) & $\sigma$ & $C$ & nested (\%))";
  }
  std::string text = fmt::format(
      "% best: sigma and C chosen on the test folds; nested: inside the training folds\n"
      "\\begin{{tabular}}{{{}}}\n\\hline\n{} \\\\\nclass{} \\\\\n\\hline\n",
      alignment, names, headings);
  for (std::vector<std::string> row : rows) {
    row[0] = "{" + escape_latex(row[0]) + "}";  // braces keep a leading [ or * from joining the \\ before it
    text += io::join(row, " & ") + " \\\\\n";
  }
  return text + "\\hline\n\\end{tabular}\n";
}

std::string BestErrors::csv() const {
  std::string text = "class,setting,best_error_percent,sigma,cost,nested_error_percent\n";
  for (const auto& row : rows) {
    for (std::size_t k = 0; k < kernels.size(); ++k) {
      text += fmt::format("{},{},{}\n", io::csv_text(row[0]), io::csv_text(kernels[k]),
                          io::join({row.data() + 1 + 4 * k, row.data() + 5 + 4 * k}, ","));
    }
  }
  return text;
}

constexpr std::size_t kClassesDrawnApart = 6;

// A family is the settings that differ only in the number of centers.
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
  const std::size_t class_panels = table.classes.size() <= kClassesDrawnApart ? table.classes.size() : 0;
  for (std::size_t panel = 0; panel <= class_panels; ++panel) {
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

std::vector<Figure> sweep_figures(const SweepTable& table) {
  const Families families = families_with_centers(table);
  const auto best_on_test = charts_of(table, families, ": best on the test folds", &SweepRow::error);
  const auto nested = charts_of(table, families, ": nested", &SweepRow::nested_error);
  const auto selected = charts_of(table, families, "", &SweepRow::selected_points);
  std::vector<LineChart> errors;
  for (std::size_t row = 0; row < nested.size(); ++row) errors.insert(errors.end(), {best_on_test[row], nested[row]});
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

}  // namespace

Html sweep_section(const io::RunDirectory& run, const io::Json& details) {
  const SweepTable table(run.sweep());
  const BestErrors best(table);
  io::write_text(run.figures() / "table1.tex", best.latex());
  io::write_text(run.figures() / "table1.csv", best.csv());
  Html kernels, headings, rows, settings;
  for (const auto& kernel : best.kernels) {
    kernels += html(R"(<th colspan="4">{}</th>)", kernel);
    headings += html("<th>best</th><th>σ</th><th>C</th><th>nested</th>");
  }
  for (const auto& row : best.rows) rows += html_row("td", row);
  std::map<std::string, std::string> names;
  for (std::size_t s = 0; s < table.settings.size(); ++s) {
    const SweepSetting& setting = table.settings[s];
    const io::Json& eigenvalue = details["eigenvalues"][s];
    settings += html_row("td", {setting.name(), fmt::format("{:.2f}", 100 * setting.mean_of_best(&SweepRow::error)),
                                fmt::format("{:.2f}", 100 * setting.mean_of_best(&SweepRow::nested_error)),
                                fmt::format("{:.2g}", eigenvalue["smallest"].get<double>()), eigenvalue["sigma"]});
    names[setting.key] = setting.name();
  }
  std::vector<std::string> chosen;
  for (const std::string key : details["best_in_fold"]) chosen.push_back(names[key]);
  const Html sampled =
      html(R"(<p class="warning">Each fold was cut to stratified samples of {} images (--tune-sample).</p>)",
           details["sample"]);
  return html(R"(<h2 id="sweep">Sweep</h2>{}
<h3>Table I: best error, with its σ and C</h3>
<p class="note">One-against-the-rest error in %. <b>Best</b> is the paper's figure: σ and C are chosen for each class on
the test folds, which flatters. <b>Nested</b> is the honest one: they are chosen inside the training folds, one pair for
all classes.</p>
<div class="wide"><table><tr><th></th>{}</tr><tr><th>class</th>{}</tr>{}</table></div>
<details><summary>As LaTeX</summary><pre>{}</pre></details>{}
<h3>Every setting, with its smallest eigenvalue</h3>
<p class="note">Errors are means over classes, in %. The eigenvalue is the least over the σ grid, for the Gram matrix of
{} images. A positive definite kernel has none below rounding, about −10⁻⁵.</p>
<div class="wide"><table>{}{}</table></div>
<p>The rest of this page is for the setting that each fold's own inner folds preferred: <b>{}</b>. A model has <b>{}</b>,
which has the best mean score over all of those.</p>
)",
              details["sample"] == 0 ? Html() : sampled, kernels, headings, rows, best.latex(),
              saved_figures(sweep_figures(table), run.figures()), details["eigenvalue_images"],
              html_row("th", {"setting", "best", "nested", "smallest eigenvalue", "at σ"}), settings,
              io::join(chosen, "; "), names[details["best"].get<std::string>()]);
}

}  // namespace imk

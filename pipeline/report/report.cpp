#include "pipeline/report/report.hpp"

#include <algorithm>

#include "io/format.hpp"
#include "io/text.hpp"
#include "pipeline/evaluation/metrics.hpp"
#include "pipeline/report/best_errors.hpp"
#include "pipeline/report/html.hpp"
#include "pipeline/report/image_section.hpp"
#include "pipeline/report/run_figures.hpp"
#include "pipeline/report/summary.hpp"
#include "pipeline/report/sweep_figures.hpp"

namespace imk {
namespace {

constexpr const char* kStyle =
#include "style.inc"
    ;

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
              io::join(chosen, "; "), names[details.value("best", "")]);
}

Html headline_cards(const io::Json& results) {
  constexpr const char* kCard = "<div>{}<b>{}</b><small>{}</small></div>";
  const bool several = results["multi_label"];
  const io::Json& interval = results["accuracy_interval"];
  Html cards;
  if (several)
    cards += html(kCard, "mean average precision", percent(results["mean_average_precision"]), "over the labels");
  for (const auto& [field, name] : {std::pair("accuracy", several ? "images with every label right" : "accuracy"),
                                    {"balanced_accuracy", several ? "mean recall" : "balanced accuracy"},
                                    {"macro_f1", "macro F1"}}) {
    std::vector<double> folds;
    for (const io::Json& fold : results["folds"]) folds.push_back(fold[field]);
    const auto [least, most] = std::minmax_element(folds.begin(), folds.end());
    const std::string spread = fmt::format("s.d. {:.1f} over folds, {} to {}",
                                           100 * mean_and_deviation(folds).deviation, percent(*least), percent(*most));
    Html note;
    if (field == std::string_view("accuracy"))
      note = html("95% interval {} to {}<br>", percent(interval[0]), percent(interval[1]));
    note += html("{}", folds.size() > 1 ? spread : "one split");
    cards += html(kCard, name, percent(results[field]), note);
  }
  return cards += html(kCard, "majority baseline", percent(results["majority_baseline"]),
                       several ? "always the commonest labels" : "always the largest class");
}

Html approximation_note(const io::Json& found) {
  if (found.is_null()) return {};
  const double points = 100 * (found["exact"].get<double>() - found["approximate"].get<double>());
  return html(
      R"(<p class="note">On the tuning sample of {} images, the approximation {} {} points of {}: it reached {}, and exact
SVMs {}. It had {} landmarks there, the same share of the images as in this run.</p>)",
      found["images"], points < 0 ? "gained" : "cost", fmt::format("{:.1f}", std::abs(points)), found["measure"],
      percent(found["approximate"]), percent(found["exact"]), found["landmarks"]);
}

Html results_section(const io::RunDirectory& run, const Results& stored, const io::Json& details) {
  const io::Json& results = stored.fields;
  Html rows = html_row("th", {"fold", "trained on", "tuned on", "held out", "σ", "C", "kernel weights", "accuracy"});
  std::size_t number = 0;
  for (const io::Json& fold : results["folds"]) {
    std::vector<std::string> weights;
    for (const auto& item : fold["weights"].items()) {
      const double weight = item.value();
      if (weight > 0) weights.push_back(fmt::format("{} {:.2g}", item.key(), weight));
    }
    rows += html_row("td", {number++, fold["train_images"], fold["tuning_images"], fold["test_images"], fold["sigma"],
                            fold["cost"], io::join(weights, ", "), percent(fold["accuracy"])});
  }
  return html(R"(<h2 id="results">Results on held-out images</h2>
<div class="cards">{}</div><div class="wide"><table>{}</table></div>{}
)",
              headline_cards(results), rows, saved_figures(result_figures(stored, details), run.figures()));
}

Html reproduce_section(const io::Json& details, const io::Json& timings) {
  std::string command = details["sweep"].is_null() ? "imk run" : "imk sweep";
  for (const std::string path : details["corpus"]) command += " '" + io::join(io::split(path, '\''), R"('\'')") + "'";
  return html(R"(<h2 id="reproduce">Reproduce</h2>
<p class="note">Each chart is also in figures/, as SVG with its data as CSV. The job had {}, {} and {} a rank,
on {}.</p>
<pre>{} -o RUN --config config.toml</pre><pre>{}</pre><p>config.toml:</p><pre>{}</pre>
)",
              io::counted(timings["nodes"], "node"), io::counted(timings["ranks"], "rank"),
              io::counted(timings["threads"], "thread"), timings["cpu"], command, details["versions"],
              details["options"]);
}

}  // namespace

void write_report(const io::RunDirectory& run) {
  const Results stored = read_results(run.results());
  const io::Json& results = stored.fields;
  const io::Json details = io::read_json(run.details()), timings = io::read_json(run.timings());
  const bool sweep = !details["sweep"].is_null();
  std::vector<std::string> names;
  for (const std::string path : details["corpus"]) names.push_back((io::Path(path) / "").parent_path().filename());
  Html body =
      html(R"(<h1>{}</h1>
<p class="note">{} images in {} classes, {} skipped; {}; {} solver ({}).</p>
<nav>{}<a href="#results">Results</a><a href="#images">Images</a><a href="#fitting">Fitting</a>
<a href="#reproduce">Reproduce</a></nav>
)",
           io::some_of(names, 3), results["images"], results["classes"].size(), results["skipped"], results["protocol"],
           results["solver"], solution_kind(results), html(sweep ? R"(<a href="#sweep">Sweep</a>)" : ""));
  for (const io::Json& warning : details["warnings"]) body += html(R"(<p class="warning">{}</p>)", warning);
  body += approximation_note(details.value("approximation", io::Json()));
  if (sweep) body += sweep_section(run, details["sweep"]);
  body += results_section(run, stored, details);
  body += image_section(details);
  body += html(R"(<h2 id="fitting">Fitting</h2>{})",
               saved_figures(fitting_figures(results, details, timings), run.figures()));
  body += reproduce_section(details, timings);
  const Html page = html(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="imk-format-version" content="{}">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>imk: {}</title><style>{}</style></head>
<body>{}</body></html>
)",
                         io::format_version_of("report"), io::some_of(names, 3), Html{kStyle}, body);
  io::write_text(run.report(), page.markup);
}

}  // namespace imk

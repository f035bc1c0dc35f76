#include "pipeline/report/report.hpp"

#include <algorithm>

#include "io/store/format.hpp"
#include "io/text/text.hpp"
#include "pipeline/report/best_errors.hpp"
#include "pipeline/report/curve_figures.hpp"
#include "pipeline/report/html.hpp"
#include "pipeline/report/image_section.hpp"
#include "pipeline/report/result_sections.hpp"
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

Html approximation_note(const io::Json& found) {
  if (found.is_null()) return {};
  const double points = 100 * (found["exact"].get<double>() - found["approximate"].get<double>());
  return html(
      R"(<p class="note">On the tuning sample of {} images, the approximation {} {} points of {}: it reached {}, and exact
SVMs {}. It had {} landmarks there, the same share of the images as in this run.</p>)",
      found["images"], points < 0 ? "gained" : "cost", fmt::format("{:.1f}", std::abs(points)), found["measure"],
      percent(found["approximate"]), percent(found["exact"]), found["landmarks"]);
}

// With many classes these figures are long, and open on a click.
Html mistakes_section(const io::RunDirectory& run, const Results& results, const io::Json& details) {
  constexpr std::size_t kClassesInView = 32;
  Html by_class = saved_figures(class_figures(results), run.figures());
  if (results.fields["classes"].size() > kClassesInView) {
    by_class = html("<details><summary>Errors by class, and the confusion matrix</summary>{}</details>", by_class);
  }
  return html(R"(<h2 id="mistakes">Mistakes</h2>{}{}{}{}
)",
              by_class, mistake_pictures(details), example_pictures(details),
              saved_figures({coverage_figure(details)}, run.figures()));
}

Html diagnostics_section(const io::RunDirectory& run, const io::Json& results, const io::Json& details,
                         const io::Json& timings) {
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
  return html(R"(<h2 id="fitting">The method's own diagnostics</h2>
<table>{}</table>{}{}
)",
              rows, point_pictures(details), saved_figures(fitting_figures(results, details, timings), run.figures()));
}

Html methods_section(const io::Json& details, const io::Json& timings) {
  std::vector<std::string> command{"imk", details["sweep"].is_null() ? "run" : "sweep"};
  for (const std::string path : details["corpus"]) command.push_back(path);
  return html(R"(<h2 id="methods">Methods</h2>
<p class="methods">{}</p>
<h3 id="reproduce">Reproduce</h3>
<p class="note">Each chart is also in figures/, as SVG with its data as CSV. The job had {}, {} and {} a rank,
on {}.</p>
<pre>{} -o RUN --config config.toml</pre><pre>{}</pre><p>config.toml, with the options that applied:</p><pre>{}</pre>
)",
              details["methods"], io::counted(timings["nodes"], "node"), io::counted(timings["ranks"], "rank"),
              io::counted(timings["threads"], "thread"), timings["cpu"], io::shell_command(command),
              details["versions"], details["options"]);
}

void clear_outdated_figures(const io::RunDirectory& run) {
  if (run.is_outdated(run.report())) std::filesystem::remove_all(run.figures());
}

void write_page(const io::RunDirectory& run, const std::string& title, const Html& body) {
  const Html page = html(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="imk-format-version" content="{}">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>imk: {}</title><style>{}</style></head>
<body>{}</body></html>
)",
                         io::format_version_of("report"), title, Html{kStyle}, body);
  io::write_text(run.report(), page.markup);
}

}  // namespace

void write_report(const io::RunDirectory& run) {
  clear_outdated_figures(run);
  const Results stored = read_results(run.results());
  const io::Json& results = stored.fields;
  const io::Json details = io::read_json(run.details()), timings = io::read_json(run.timings());
  const bool sweep = !details["sweep"].is_null();
  std::vector<std::string> names;
  for (const std::string path : details["corpus"]) names.push_back((io::Path(path) / "").parent_path().filename());
  Html body =
      html(R"(<h1>{}</h1>
<p class="note">{} images in {} classes, {} skipped; {}; {} solver ({}).</p>
<nav>{}<a href="#results">Results</a><a href="#groups">Groups</a><a href="#mistakes">Mistakes</a>
<a href="#methods">Methods</a><a href="#fitting">Diagnostics</a></nav>
)",
           io::some_of(names, 3), results["images"], results["classes"].size(), results["skipped"], results["protocol"],
           results["solver"], solution_kind(results), html(sweep ? R"(<a href="#sweep">Sweep</a>)" : ""));
  for (const io::Json& warning : details["warnings"]) body += html(R"(<p class="warning">{}</p>)", warning);
  body += approximation_note(details.value("approximation", io::Json()));
  if (sweep) body += sweep_section(run, details["sweep"]);
  body += figures_section(results, details, run.figures());
  body += groups_section(results, details, run.figures());
  body += skipped_files(details);
  body += mistakes_section(run, stored, details);
  body += methods_section(details, timings);
  body += diagnostics_section(run, results, details, timings);
  write_page(run, io::some_of(names, 3), body);
}

std::string report_on_earlier_results(const io::RunDirectory& run) {
  const std::string notice =
      "An earlier release of imk computed these results, and they stay as they are. For a report with today's figures "
      "and pictures, run 'imk evaluate', which computes them anew, and then 'imk report'.";
  if (run.is_current(run.report())) return notice + "\n";
  const auto lock = run.claim();
  Results stored = read_results(run.results());
  io::Json& results = stored.fields;
  results.emplace("multi_label", false);  // which the first release did not state
  clear_outdated_figures(run);
  const Html body =
      html(R"(<h1>Results</h1><p class="warning">{}</p>
<p>Accuracy {}, and balanced accuracy {}, on {} images in {} classes; {}.</p>{})",
           notice, percent(results["accuracy"]), percent(results["balanced_accuracy"]), results["images"],
           results["classes"].size(), results["protocol"], saved_figures(class_figures(stored), run.figures()));
  write_page(run, "results", body);
  run.note_written({run.report()});
  return notice + " report.html shows what results.json holds.\n";
}

}  // namespace imk

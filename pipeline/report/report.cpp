#include "pipeline/report/report.hpp"

#include <algorithm>

#include "io/format.hpp"
#include "io/text.hpp"
#include "pipeline/evaluation/metrics.hpp"
#include "pipeline/report/best_errors.hpp"
#include "pipeline/report/html.hpp"
#include "pipeline/report/run_figures.hpp"
#include "pipeline/report/summary.hpp"
#include "pipeline/report/sweep_figures.hpp"

namespace imk {
namespace {

constexpr const char* kStyle =
#include "style.inc"
    ;

std::string percent(double rate) { return fmt::format("{:.1f}%", 100 * rate); }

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
  Html cards;
  for (const auto& [field, name] :
       {std::pair("accuracy", "accuracy"), {"balanced_accuracy", "balanced accuracy"}, {"macro_f1", "macro F1"}}) {
    std::vector<double> folds;
    for (const io::Json& fold : results["folds"]) folds.push_back(fold[field]);
    const auto [least, most] = std::minmax_element(folds.begin(), folds.end());
    const std::string spread = fmt::format("s.d. {:.1f} over folds, {} to {}",
                                           100 * mean_and_deviation(folds).deviation, percent(*least), percent(*most));
    cards += html(kCard, name, percent(results[field]), folds.size() > 1 ? spread : "one split");
  }
  return cards += html(kCard, "majority baseline", percent(results["majority_baseline"]), "always the largest class");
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

Html images_section(const io::Json& details) {
  Html mistakes, samples, skipped;
  for (const io::Json& item : details["mistakes"]) {
    const Html picture =
        item.contains("jpeg") ? html(R"(<img alt="" src="data:image/jpeg;base64,{}">)", item["jpeg"]) : Html();
    mistakes += html("<div>{}is <b>{}</b><br>taken for <b>{}</b>, {} sure<br><small>{}</small></div>\n", picture,
                     item["label"], item["predicted"], percent(item["probability"]), item["path"]);
  }
  for (const io::Json& item : details["samples"]) {
    const auto selected =
        std::count_if(item["points"].begin(), item["points"].end(), [](const auto& p) { return p[2] == true; });
    samples += html("<div>{}<b>{}</b>: {} of {} selected<br><small>{}</small></div>\n", draw_points(item),
                    item["label"], selected, item["points"].size(), item["path"]);
  }
  for (const io::Json& item : details["skipped"]) {
    skipped += html_row("td", io::Json::array({item["path"], item["reason"]}));
  }
  const auto or_else = [](const Html& part, const char* text) {
    return part.markup.empty() ? html("<p>{}</p>", text) : part;
  };
  return html(R"(<h2 id="images">Images</h2>
<h3>The worst mistakes</h3><div class="pictures">{}</div>
<h3>Detected and selected points</h3>
<p class="note">The first feature type, on held-out images of fold 0. A center selected the white points, and none the black.</p>
<div class="pictures large">{}</div>
<h3>Skipped files</h3><table class="text">{}</table>
<p class="note">{} images.csv lists every input with its status.</p>
)",
              or_else(mistakes, "None."), or_else(samples, "There are no pictures to show."), skipped,
              skipped.markup.empty() ? "Every labelled file could be read." : "");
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
  if (sweep) body += sweep_section(run, details["sweep"]);
  body += results_section(run, stored, details);
  body += images_section(details);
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

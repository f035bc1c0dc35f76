#include "pipeline/report/report.hpp"

#include <algorithm>

#include "io/store/format.hpp"
#include "io/text/text.hpp"
#include "pipeline/report/curve_figures.hpp"
#include "pipeline/report/findings.hpp"
#include "pipeline/report/html.hpp"
#include "pipeline/report/image_section.hpp"
#include "pipeline/report/run_figures.hpp"
#include "pipeline/report/summary.hpp"
#include "pipeline/report/sweep_section.hpp"

namespace imk {
namespace {

constexpr const char* kStyle =
#include "page.css.inc"
    ;

constexpr std::size_t kRowsInView = 12;
constexpr const char* kCard = "<div>{}<b>{}</b><small>{}</small></div>";

std::string three_digits(double value) { return fmt::format("{:.3f}", value); }

Html card(const char* title, const io::Json& fields, const std::string& name, std::string (*text_of)(double),
          const Html& more = {}) {
  if (fields[name].is_null()) return {};
  const io::Json& ends = fields[name + "_interval"];
  return html(kCard, title, text_of(fields[name]),
              html("95% interval {} to {}{}", text_of(ends[0]), text_of(ends[1]), more));
}

Html variation_over_folds(const io::Json& results, const char* field) {
  std::vector<double> folds;
  for (const io::Json& fold : results["folds"]) folds.push_back(fold[field]);
  if (folds.size() == 1) return {};
  return html("<br>folds {} to {}, s.d. {}", percent(std::ranges::min(folds)), percent(std::ranges::max(folds)),
              fmt::format("{:.1f}", 100 * mean_and_deviation(folds).deviation));
}

Html headline_cards(const io::Json& results) {
  const bool several = results["multi_label"];
  Html cards;
  if (several)
    cards += html(kCard, "mean average precision", percent(results["mean_average_precision"]), "over the labels");
  cards += card(several ? "images with every label right" : "accuracy", results, "accuracy", percent,
                variation_over_folds(results, "accuracy"));
  cards += card(several ? "mean recall" : "balanced accuracy", results, "balanced_accuracy", percent,
                html("<br>macro F1 {}", percent(results["macro_f1"])));
  cards += card("AUC", results, "auc", three_digits);
  cards += card("baseline accuracy", results["baseline"], "accuracy", percent,
                html("<br>majority baseline {}", percent(results["majority_baseline"])));
  if (results["leaked"] > 0)
    cards += card("accuracy without leaked images", results, "accuracy_without_leaked", percent);
  if (const io::Json& point = results["operating_point"]; !point.is_null()) {
    cards += card("sensitivity", point, "sensitivity", percent);
    cards += card("specificity", point, "specificity", percent);
  }
  return cards;
}

// A long table shows its first rows, and the rest on a click.
Html table_of(const io::Json& headings, const std::vector<io::Json>& rows) {
  Html first = html_row("th", headings), rest = first;
  for (std::size_t r = 0; r < rows.size(); ++r) (r < kRowsInView ? first : rest) += html_row("td", rows[r]);
  constexpr const char* kTable = R"(<div class="wide"><table>{}</table></div>)";
  if (rows.size() <= kRowsInView) return html(kTable, first);
  return html("{}<details><summary>The other {}</summary>{}</details>", html(kTable, first), rows.size() - kRowsInView,
              html(kTable, rest));
}

Html class_table(const io::Json& results) {
  std::vector<io::Json> classes = results["classes"], rows;
  const bool many = classes.size() > kRowsInView;
  if (many) std::ranges::stable_sort(classes, {}, [](const io::Json& item) { return item["recall"].get<double>(); });
  for (const io::Json& item : classes) {
    rows.push_back({item["name"], item["support"], item["groups"],
                    item["support"] == 0 ? "-" : with_interval(item, "recall"), with_interval(item, "specificity"),
                    with_interval(item, "auc"), three_digits(item["precision"])});
  }
  return html(R"(<h3>By class</h3><p class="note">Held-out images, with 95% intervals.{}</p>{})",
              many ? " The least sensitivity comes first." : "",
              table_of({"class", "images", "groups", "sensitivity", "specificity", "AUC", "precision"}, rows));
}

Html stratum_table(const io::Json& results) {
  if (results["by"].is_null()) return {};
  std::vector<io::Json> strata = results["by"], rows;
  std::ranges::stable_sort(strata, std::greater(), [](const io::Json& item) { return item["images"].get<double>(); });
  const bool flags = !results["operating_point"].is_null();
  io::Json headings{results["by_column"], "images", "groups", "classes", "accuracy", "baseline", "AUC"};
  if (flags) headings.insert(headings.end(), {"sensitivity", "specificity"});
  for (const io::Json& item : strata) {
    io::Json row{item["value"].get<std::string>().empty() ? io::Json("(blank)") : item["value"],
                 item["images"],
                 item["groups"],
                 item["classes"],
                 with_interval(item, "accuracy"),
                 three_digits(item["baseline_accuracy"]),
                 with_interval(item, "auc")};
    if (flags) row.insert(row.end(), {with_interval(item, "sensitivity"), with_interval(item, "specificity")});
    rows.push_back(std::move(row));
  }
  return html(R"(<h3>By {}</h3><p class="note">The largest come first. An AUC needs two classes.</p>{})",
              results["by_column"], table_of(headings, rows));
}

Html results_section(const io::Json& results, const io::Json& details, const io::Path& figure_folder) {
  Html findings;
  for (const Finding& finding : findings_in(results)) {
    findings += html(finding.is_warning ? R"(<p class="warning">{}.</p>)" : "<p>{}.</p>", finding.text);
  }
  return html(R"(<h2 id="results">Results on held-out images</h2>
<div class="cards">{}</div>{}{}{}{}
)",
              headline_cards(results), findings, class_table(results), stratum_table(results),
              saved_figures(curve_figures(results, details), figure_folder));
}

Html groups_section(const io::Json& results, const io::Json& details, const io::Path& figure_folder) {
  std::size_t held_out = 0;
  for (const io::Json& fold : results["folds"]) held_out += fold["test_images"].get<std::size_t>();
  Html cards = html(kCard, "independent groups", results["groups"], html("among the {} held-out images", held_out));
  cards += results["near_copies"].is_null() ? html(kCard, "images with a near-copy", "?", "they were not looked for")
                                            : html(kCard, "images with a near-copy", results["near_copies"],
                                                   html("in {} groups", results["copy_groups"]));
  cards += html(kCard, "leaked images", results["leaked"], "held out, with a copy or their group in training");
  return html(R"(<h2 id="groups">Groups and near-copies</h2>
<div class="cards">{}</div>{}{}
)",
              cards, saved_figures(similarity_figures(details), figure_folder), copy_pictures(details));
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

// With many classes, the figures by class are long, so they open on a click.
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
  body += approximation_note(details["approximation"]);
  if (sweep) body += sweep_section(run, details["sweep"]);
  body += results_section(results, details, run.figures());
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
  const Results stored = read_results(run.results());
  const io::Json& results = stored.fields;
  clear_outdated_figures(run);
  const Html body =
      html(R"(<h1>Results</h1><p class="warning">{}</p>
<p>Accuracy {}, and balanced accuracy {}, on {} images in {} classes; {}.</p>{})",
           notice, percent(results["accuracy"]), percent(results["balanced_accuracy"]), results["images"],
           results["classes"].size(), results["protocol"], saved_figures({confusion_figure(stored)}, run.figures()));
  write_page(run, "results", body);
  run.note_written({run.report()});
  return notice + " report.html shows what results.json holds.\n";
}

}  // namespace imk

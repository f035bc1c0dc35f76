#include "pipeline/report/result_sections.hpp"

#include "pipeline/evaluation/metrics.hpp"
#include "pipeline/report/curve_figures.hpp"
#include "pipeline/report/findings.hpp"
#include "pipeline/report/image_section.hpp"

namespace imk {
namespace {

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

Html spread_over_folds(const io::Json& results, const char* field) {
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
                spread_over_folds(results, "accuracy"));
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

// A long one shows its first rows, and the rest on a click.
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

}  // namespace

Html figures_section(const io::Json& results, const io::Json& details, const io::Path& figure_folder) {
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

}  // namespace imk

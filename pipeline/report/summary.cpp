#include "pipeline/report/summary.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/text/json.hpp"
#include "io/text/text.hpp"
#include "pipeline/report/findings.hpp"
#include "pipeline/report/results_file.hpp"
#include "pipeline/report/sweep_table.hpp"

namespace imk {
namespace {

constexpr std::size_t kListedRows = 40;

std::string interval_text(const io::Json& ends, int digits) {
  return fmt::format("{0:.{2}f} to {1:.{2}f}", ends[0].get<double>(), ends[1].get<double>(), digits);
}

std::string number_or_dash(const io::Json& value) {
  return value.is_null() ? "-" : fmt::format("{:.3f}", value.get<double>());
}

std::string stratum_lines(const io::Json& results) {
  if (results["by"].is_null()) return "";
  std::vector<io::Json> strata = results["by"];
  std::string text =
      fmt::format("\n  accuracy    95% interval  baseline    AUC  images  {}\n", io::printable(results["by_column"]));
  if (strata.size() > kListedRows) {
    text = fmt::format("\nThe {} largest of {}:{}", kListedRows, strata.size(), text);
    std::ranges::stable_sort(strata, std::greater(), [](const io::Json& item) { return item["images"].get<double>(); });
    strata.resize(kListedRows);
  }
  for (const io::Json& item : strata) {
    text += fmt::format("  {:8.3f}  {}  {:8.3f}  {:>5}  {:6}  {}\n", item["accuracy"].get<double>(),
                        interval_text(item["accuracy_interval"], 3), item["baseline_accuracy"].get<double>(),
                        number_or_dash(item["auc"]), item["images"].get<std::size_t>(),
                        item["value"].get<std::string>().empty() ? "(blank)" : io::printable(item["value"]));
  }
  return text;
}

std::string sweep_lines(const io::RunDirectory& run) {
  if (!run.is_current(run.sweep())) return "";
  std::string text = "One-against-the-rest error, averaged over classes:\n  best on the test folds  nested  setting\n";
  const SweepTable table(run.sweep());
  for (const SweepSetting& setting : table.settings) {
    text += fmt::format("  {:21.2f}% {:6.2f}%  {}\n", 100 * setting.mean_of_best(&SweepRow::error),
                        100 * setting.mean_of_best(&SweepRow::nested_error), setting.name());
  }
  return text + "\nWith the setting that the inner folds of each fold preferred:\n";
}

}  // namespace

std::string class_lines(const io::Json& results) {
  const bool several = results.value("multi_label", false);
  const io::Json folds = results.value("folds", io::Json::array());
  std::vector<io::Json> classes = results["classes"];
  std::string text = fmt::format("\n  recall    95% interval  specificity    AUC{}\n",
                                 several ? "  precision  av. prec.  images  label" : "  images  class");
  if (classes.size() > kListedRows) {
    text = fmt::format("\nThe {} of {} classes with the lowest recall:{}", kListedRows, classes.size(), text);
    std::ranges::stable_sort(classes, {}, [](const io::Json& item) { return item["recall"].get<double>(); });
    classes.resize(kListedRows);
  }
  for (const io::Json& item : classes) {
    const auto absent = [&](const io::Json& fold) {
      const io::Json& names = fold["absent_classes"];
      return std::find(names.begin(), names.end(), item["name"]) != names.end();
    };
    const auto number = [&](const char* name) { return item[name].get<double>(); };
    text += fmt::format("  {:6.3f}  {}  {:>11}  {:>5}", number("recall"), interval_text(item["recall_interval"], 3),
                        number_or_dash(item["specificity"]), number_or_dash(item["auc"]));
    if (several) text += fmt::format("  {:9.3f}  {:9.3f}", number("precision"), number("average_precision"));
    text +=
        fmt::format("  {:6}  {}{}\n", item["support"].get<std::size_t>(), io::printable(item["name"]),
                    std::any_of(folds.begin(), folds.end(), absent) ? " (absent from a fold's training images)" : "");
  }
  return text;
}

std::string solution_kind(const io::Json& results) {
  const std::string kind = results["exact"] ? "exact" : "approximate";
  return results["converged"].get<bool>() ? kind : kind + ", but stopped before it converged";
}

std::string stage_summary(const io::RunDirectory& run) {
  const io::Json timings = io::read_json(run.timings());
  std::vector<std::string> stages, files, outdated;
  for (const auto& stage : timings["stages"].items()) {
    const double seconds = stage.value()["seconds"];
    if (seconds > 0) stages.push_back(stage.key() + " " + io::duration(seconds));
  }
  for (const io::Path& file : run.outputs()) {
    if (std::filesystem::exists(file)) (run.is_current(file) ? files : outdated).push_back(file.filename());
  }
  files.push_back(run.images().filename());
  const std::string text = fmt::format("Time {}: {}\nIn {}: {}\n", io::duration(timings["seconds"]),
                                       io::join(stages, ", "), run.root().string(), io::join(files, ", "));
  return outdated.empty() ? text : text + fmt::format("From earlier options or images: {}\n", io::join(outdated, ", "));
}

std::string run_summary(const io::RunDirectory& run) {
  const io::Json results = read_results(run.results()).fields;
  const auto number = [&](const char* name) { return results[name].get<double>(); };
  const bool several = results["multi_label"];
  std::string text = sweep_lines(run);
  if (several) {
    text += fmt::format("Mean average precision {:.4f}. An image counts as right only if all of its labels are:\n",
                        number("mean_average_precision"));
  }
  text += fmt::format("Accuracy {:.4f}, against a majority baseline of {:.4f}; {} {:.4f}, macro F1 {:.4f}\n",
                      number("accuracy"), number("majority_baseline"), several ? "mean recall" : "balanced accuracy",
                      number("balanced_accuracy"), number("macro_f1"));
  text += fmt::format("The accuracy's 95% interval is {}\n", interval_text(results["accuracy_interval"], 4));
  text += fmt::format("AUC {}, calibration error {}\n", with_interval(results, "auc"),
                      number_or_dash(results["calibration_error"]));
  for (const Finding& finding : findings_in(results)) text += finding.text + "\n";
  text += fmt::format("{:.0f} images ({:.0f} skipped) in {} classes, {}, {} solver ({})\n", number("images"),
                      number("skipped"), results["classes"].size(), results.value("protocol", ""),
                      results.value("solver", ""), solution_kind(results));
  if (results["near_copies"] > 0) {
    text += fmt::format("{:.0f} images have a near-copy, and the held-out ones make {:.0f} independent groups\n",
                        number("near_copies"), number("groups"));
  }
  return text + class_lines(results) + stratum_lines(results) + "\n" + stage_summary(run);
}

}  // namespace imk

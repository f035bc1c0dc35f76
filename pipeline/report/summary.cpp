#include "pipeline/report/summary.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/json.hpp"
#include "io/text.hpp"
#include "pipeline/report/results_file.hpp"
#include "pipeline/report/sweep_table.hpp"

namespace imk {
namespace {

constexpr std::size_t kListedClasses = 40;

std::string interval_text(const io::Json& ends, int digits) {
  return fmt::format("{0:.{2}f} to {1:.{2}f}", ends[0].get<double>(), ends[1].get<double>(), digits);
}

std::string class_lines(const io::Json& results) {
  const bool several = results["multi_label"];
  std::vector<io::Json> classes = results["classes"];
  std::string text = several ? "\n  recall    95% interval  precision  av. prec.  images  label\n"
                             : "\n  recall    95% interval  images  class\n";
  if (classes.size() > kListedClasses) {
    text = fmt::format("\nThe {} of {} classes with the lowest recall:{}", kListedClasses, classes.size(), text);
    std::stable_sort(classes.begin(), classes.end(),
                     [](const auto& a, const auto& b) { return a["recall"] < b["recall"]; });
    classes.resize(kListedClasses);
  }
  for (const io::Json& item : classes) {
    const auto absent = [&](const io::Json& fold) {
      const io::Json& names = fold["absent_classes"];
      return std::find(names.begin(), names.end(), item["name"]) != names.end();
    };
    const bool flagged = std::any_of(results["folds"].begin(), results["folds"].end(), absent);
    const auto number = [&](const char* name) { return item[name].get<double>(); };
    text += fmt::format("  {:6.3f}  {}", number("recall"), interval_text(item["recall_interval"], 3));
    if (several) text += fmt::format("  {:9.3f}  {:9.3f}", number("precision"), number("average_precision"));
    text += fmt::format("  {:6}  {}{}\n", item["support"].get<std::size_t>(), io::printable(item["name"]),
                        flagged ? " (absent from a fold's training images)" : "");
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

std::string solution_kind(const io::Json& results) {
  const std::string kind = results["exact"] ? "exact" : "approximate";
  return results.value("converged", true) ? kind : kind + ", but stopped before it converged";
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
  text += fmt::format("{:.0f} images ({:.0f} skipped) in {} classes, {}, {} solver ({})\n", number("images"),
                      number("skipped"), results["classes"].size(), results.value("protocol", ""),
                      results.value("solver", ""), solution_kind(results));
  return text + class_lines(results) + "\n" + stage_summary(run);
}

}  // namespace imk

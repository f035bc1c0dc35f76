#include "pipeline/report/findings.hpp"

#include <fmt/format.h>

#include <set>

#include "io/text/text.hpp"

namespace imk {
namespace {

enum class BaselineVerdict { kWorse, kLevel, kBetter };

BaselineVerdict verdict_of(const io::Json& interval) {
  if (interval.is_null() || (interval[0] <= 0 && interval[1] >= 0)) return BaselineVerdict::kLevel;
  return interval[0] > 0 ? BaselineVerdict::kBetter : BaselineVerdict::kWorse;
}

const char* verdict_text(BaselineVerdict accuracy, BaselineVerdict auc) {
  using enum BaselineVerdict;
  if (accuracy == kBetter && auc == kWorse) return "imk is better in accuracy, but worse in AUC";
  if (accuracy == kWorse && auc == kBetter) return "imk is worse in accuracy, but better in AUC";
  if (accuracy == kWorse || auc == kWorse) return "imk is no better, but worse";
  if (accuracy == kBetter) return "imk is better";
  return auc == kBetter ? "imk is better in AUC, and level in accuracy"
                        : "imk is no better, as far as these images can tell";
}

Finding baseline_finding(const io::Json& baseline) {
  const io::Json &interval = baseline["interval"], &auc_interval = baseline["auc_difference_interval"];
  const BaselineVerdict accuracy = verdict_of(interval), auc = verdict_of(auc_interval);
  std::string figures = fmt::format("accuracy {:.4f}", baseline["accuracy"].get<double>());
  std::string differences =
      fmt::format("{:+.1f} points ({:+.1f} to {:+.1f})", 100 * baseline["difference"].get<double>(),
                  100 * interval[0].get<double>(), 100 * interval[1].get<double>());
  if (!auc_interval.is_null()) {
    figures += fmt::format(" and AUC {:.4f}", baseline["auc"].get<double>());
    differences += fmt::format(", and {:+.3f} in AUC ({:+.3f} to {:+.3f})", baseline["auc_difference"].get<double>(),
                               auc_interval[0].get<double>(), auc_interval[1].get<double>());
  }
  return {fmt::format("Logistic regression on pooled features gets {}. {}: the difference is {}", figures,
                      verdict_text(accuracy, auc), differences),
          /*is_warning=*/std::min(accuracy, auc) == BaselineVerdict::kWorse ||
              std::max(accuracy, auc) == BaselineVerdict::kLevel};
}

std::vector<std::string> unlearned_classes(const io::Json& results) {
  std::set<std::string> names;
  for (const io::Json& fold : results["folds"]) {
    for (const std::string name : fold["absent_classes"]) names.insert(io::printable(name));
  }
  return {names.begin(), names.end()};
}

Finding leak_finding(const io::Json& results) {
  const std::string others = results["accuracy_without_leaked"].is_null()
                                 ? "No others are left"
                                 : "Without them, accuracy is " + with_interval(results, "accuracy_without_leaked");
  return {fmt::format("Leaked: {} held-out images have a copy, a near-copy or their group in training. {}",
                      results["leaked"].get<std::size_t>(), others),
          /*is_warning=*/true};
}

}  // namespace

std::string with_interval(const io::Json& fields, const std::string& name) {
  if (fields[name].is_null()) return "-";
  const io::Json& ends = fields[name + "_interval"];
  return fmt::format("{:.3f} ({:.3f} to {:.3f})", fields[name].get<double>(), ends[0].get<double>(),
                     ends[1].get<double>());
}

std::string flagging_sentence(const io::Json& point) {
  std::vector<std::string> names;
  for (const std::string name : point["positive"]) names.push_back(io::printable(name));
  return fmt::format(
      "Flagging {} from a probability of {:.3g}, set for a sensitivity of {:g}: sensitivity {}, "
      "specificity {}, AUC {}",
      io::some_of(names), point["threshold"].get<double>(), point["target"].get<double>(),
      with_interval(point, "sensitivity"), with_interval(point, "specificity"), with_interval(point, "auc"));
}

std::vector<Finding> findings_in(const io::Json& results) {
  std::vector findings{baseline_finding(results["baseline"])};
  if (const auto names = unlearned_classes(results); !names.empty()) {
    findings.push_back(
        {fmt::format("Not learned, for want of training images where they were held out: {}. Their images count as "
                     "missed, and stay out of the AUC, the suspects and the worst mistakes",
                     io::some_of(names, /*most=*/20)),
         /*is_warning=*/true});
  }
  if (results["leaked"] > 0) findings.push_back(leak_finding(results));
  if (!results["operating_point"].is_null()) findings.push_back({flagging_sentence(results["operating_point"])});
  if (!results["by_warning"].is_null()) {
    findings.push_back({"Take care: " + io::printable(results["by_warning"]), /*is_warning=*/true});
  }
  return findings;
}

}  // namespace imk

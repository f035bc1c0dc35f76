#include "pipeline/report/findings.hpp"

#include <fmt/format.h>

#include "io/text.hpp"

namespace imk {
namespace {

Finding baseline_finding(const io::Json& baseline) {
  const double difference = baseline["difference"], low = baseline["interval"][0], high = baseline["interval"][1];
  const char* verdict = "imk is better";
  if (low <= 0) verdict = "imk is no better, as far as these images can tell";
  if (high < 0) verdict = "imk is no better, but worse";
  const std::string auc =
      baseline["auc"].is_null() ? "" : fmt::format(" and AUC {:.4f}", baseline["auc"].get<double>());
  return {fmt::format("Logistic regression on pooled features gets accuracy {:.4f}{}. {}: the difference is {:+.1f} "
                      "points ({:+.1f} to {:+.1f})",
                      baseline["accuracy"].get<double>(), auc, verdict, 100 * difference, 100 * low, 100 * high),
          /*is_warning=*/low <= 0};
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
  if (results["leaked"] > 0) findings.push_back(leak_finding(results));
  if (!results["operating_point"].is_null()) findings.push_back({flagging_sentence(results["operating_point"])});
  if (!results["by_warning"].is_null()) {
    findings.push_back({"Take care: " + io::printable(results["by_warning"]), /*is_warning=*/true});
  }
  return findings;
}

}  // namespace imk

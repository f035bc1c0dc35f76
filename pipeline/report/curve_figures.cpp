#include "pipeline/report/curve_figures.hpp"

#include <fmt/format.h>

#include <optional>

#include "io/text/csv.hpp"

namespace imk {
namespace {

// ROC and precision-recall curves. Each curve has a `name`, an `auc` and `points` of threshold, recall, false positive
// rate and precision. The curves are drawn as steps, since nothing is known between thresholds.
Figure ranking_figure(std::string name, std::string title, std::string caption, const io::Json& curves,
                      const std::optional<Point>& marked) {
  LineChart roc{
      .title = "ROC", .x_title = "1 − specificity", .y_title = "sensitivity", .shares = true, .diagonal = true};
  LineChart precision{.title = "precision and recall", .x_title = "recall", .y_title = "precision", .shares = true};
  std::string csv = "class,threshold,recall,false_positive_rate,precision\n";
  for (const io::Json& curve : curves) {
    const std::string label = curve["name"];
    Series roc_steps{fmt::format("{}, AUC {:.3f}", shortened(label, /*letters=*/34), curve["auc"].get<double>()),
                     {{0, 0}}};
    Series precision_steps{label};
    roc_steps.marks = precision_steps.marks = false;
    for (const io::Json& point : curve["points"]) {
      const double recall = point[1], false_positives = point[2], right = point[3], earlier = roc_steps.points.back().y;
      roc_steps.points.insert(roc_steps.points.end(), {{false_positives, earlier}, {false_positives, recall}});
      precision_steps.points.insert(precision_steps.points.end(), {{earlier, right}, {recall, right}});
      csv += fmt::format("{},{},{},{},{}\n", io::csv_text(label), point[0].is_null() ? "" : point[0].dump(), recall,
                         false_positives, right);
    }
    roc_steps.points.push_back({1, 1});
    roc.series.push_back(std::move(roc_steps));
    precision.series.push_back(std::move(precision_steps));
  }
  if (marked) roc.series.push_back({"at the threshold", {*marked}});
  return line_figure(std::move(name), std::move(title), std::move(caption), {roc, precision}, csv);
}

Figure calibration_figure(const io::Json& results, const io::Json& bins) {
  LineChart chart{"calibration", "stated probability", "share that is right", {{}}};
  LineChart counts{"answers in each bin", "stated probability", "answers", {{}}};
  chart.shares = chart.diagonal = true;
  counts.log_y = true;
  std::string csv = "probability,share_right,answers\n";
  for (const io::Json& bin : bins) {
    const double probability = bin["probability"], right = bin["share_right"], count = bin["count"];
    chart.series[0].points.push_back({probability, right});
    counts.series[0].points.push_back({probability, count});
    csv += fmt::format("{},{},{}\n", probability, right, count);
  }
  return line_figure(
      "calibration", "Calibration",
      fmt::format("{}, in bins of a tenth. Below the diagonal, the classifier is surer than it should be. The mean gap "
                  "is {:.3f}.",
                  results["multi_label"] ? "Every label's probability" : "The probability of the predicted class",
                  results["calibration_error"].get<double>()),
      {chart, counts}, csv);
}

}  // namespace

std::vector<Figure> curve_figures(const io::Json& results, const io::Json& details) {
  std::vector<Figure> figures;
  if (const io::Json& point = results["operating_point"]; !details["flagging"].empty()) {
    figures.push_back(ranking_figure(
        "flagging", "The positive classes against the rest",
        "By their probability together. The mark is what the thresholds did, which were set without these images.",
        details["flagging"], Point{1 - point["specificity"].get<double>(), point["sensitivity"]}));
  }
  if (const io::Json& curves = details["curves"]; !curves.empty()) {
    const bool has_mean = curves[0]["points"][0][0].is_null();
    figures.push_back(ranking_figure(
        "curves", "Each class against the rest",
        fmt::format(
            "By the class's probability, on all held-out images.{}",
            has_mean ? " These are the mean of all classes at each recall, and the classes with the least AUC." : ""),
        curves, /*marked=*/std::nullopt));
  }
  figures.push_back(calibration_figure(results, details["confidence"]));
  return figures;
}

Figure coverage_figure(const io::Json& details) {
  LineChart accuracy{"accuracy of the labels kept", "images kept, %", "accuracy, %", {{}}};
  LineChart threshold{"threshold that keeps them", "images kept, %", "least probability", {{}}};
  accuracy.from_zero = false;
  std::string csv = "coverage,accuracy,probability\n";
  for (const io::Json& point : details["coverage"]) {
    const double kept = point["coverage"], right = point["accuracy"], probability = point["probability"];
    accuracy.series[0].points.push_back({100 * kept, 100 * right});
    threshold.series[0].points.push_back({100 * kept, probability});
    csv += fmt::format("{:.4f},{:.4f},{:.4f}\n", kept, right, probability);
  }
  return line_figure("coverage", "Accuracy against coverage",
                     "Keep the most confident labels and review the rest by hand: find the accuracy you need on "
                     "the left, and read the probability threshold at the same coverage on the right.",
                     {accuracy, threshold}, csv);
}

std::vector<Figure> similarity_figures(const io::Json& details) {
  if (details["similarity"].empty()) return {};
  std::vector<std::string> labels;
  std::vector<BarColumn> columns{{"accuracy, %"}, {"held-out images"}};
  for (const io::Json& bin : details["similarity"]) {
    labels.push_back(fmt::format("similarity {:.1f} to {:.1f}", bin["from"].get<double>(), bin["to"].get<double>()));
    const std::array<double, 2> ends = bin["accuracy_interval"];
    columns[0].values.push_back(100 * bin["accuracy"].get<double>());
    columns[0].intervals.emplace_back(100 * ends[0], 100 * ends[1]);
    columns[1].values.push_back(bin["images"]);
  }
  return {bar_figure(
      "similarity", "Accuracy against similarity to the nearest training image",
      "Similarity is that of the images' coarse patterns: 1 for copies, and 0 for two at random. If only the top "
      "rows are accurate, expect less on new images. Whiskers are 95% intervals.",
      "nearest training image", labels, columns)};
}

}  // namespace imk

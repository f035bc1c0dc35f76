#include "pipeline/report/run_figures.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "io/image/encode.hpp"
#include "io/text/csv.hpp"
#include "io/text/text.hpp"

namespace imk {
namespace {

using Names = std::vector<std::string>;
using Table = std::vector<std::vector<double>>;

// With more classes, a confusion matrix shows only the classes with the lowest recall. Its CSV keeps all classes.
constexpr std::size_t kDrawnClasses = 128;

template <class T>
std::vector<T> column_of(const io::Json& list, const char* field) {
  std::vector<T> values;
  for (const io::Json& item : list) values.push_back(item[field].is_null() ? T() : item[field].get<T>());
  return values;
}

Figure class_errors(const io::Json& results, const Names& names) {
  std::vector<BarColumn> columns{{"images missed, %"}, {"one-against-the-rest error, %"}};
  for (const io::Json& item : results["classes"]) {
    const auto missed = [&](double recall) { return item["support"] == 0 ? 0 : 100 * (1 - recall); };
    columns[0].values.push_back(missed(item["recall"]));
    columns[0].intervals.emplace_back(missed(item["recall_interval"][1]), missed(item["recall_interval"][0]));
    columns[1].values.push_back(100 * item["error_rate"].get<double>());
  }
  return bar_figure(
      "class_errors", "Errors by class",
      "Left: the class's held-out images that did not get its label, with the 95% interval. Right: the "
      "paper's measure, the share of all held-out images on which the class's own SVM has the wrong sign.",
      "class", names, columns);
}

Figure label_precisions(const io::Json& results, const Names& names) {
  std::vector<BarColumn> columns{{"average precision, %"}, {"precision, %"}};
  for (const io::Json& item : results["classes"]) {
    columns[0].values.push_back(100 * item["average_precision"].get<double>());
    columns[1].values.push_back(100 * item["precision"].get<double>());
  }
  return bar_figure(
      "label_precisions", "Precision by label",
      "Left: how well the label's SVM ranks the held-out images, whatever the threshold. Right: of the images that got "
      "the label at the threshold from the inner folds, those that have it.",
      "label", names, columns);
}

HeatMap confusion_of(const Confusion& counts, const Names& names, const std::vector<std::size_t>& classes) {
  HeatMap map{"true class", "predicted class"};
  for (const std::size_t r : classes) {
    map.rows.push_back(names[r]);
    auto& shades = map.shades.emplace_back();
    auto& values = map.values.emplace_back();
    const double total = static_cast<double>(counts.support(r)) + 1e-9;
    for (const std::size_t c : classes) {
      shades.push_back(std::sqrt(static_cast<double>(counts.count(r, c)) / total));
      values.push_back(std::to_string(counts.count(r, c)));
    }
  }
  map.columns = map.rows;
  return map;
}

// A heat map as a CSV. `cells_of` gives the values of one row, so that a large matrix need not be held as a HeatMap.
std::string matrix_csv(const HeatMap& map, const Names& rows, const Names& columns, const auto& cells_of) {
  std::string csv = io::csv_text(map.row_title + " \\ " + map.column_title);
  for (const std::string& name : columns) csv += "," + io::csv_text(name);
  for (std::size_t r = 0; r < rows.size(); ++r) {
    csv += fmt::format("\n{},{}", io::csv_text(rows[r]), fmt::join(cells_of(r), ","));
  }
  csv += "\n";
  return csv;
}

Figure tuning_grid(const io::Json& grid, bool several_labels) {
  HeatMap map{"σ, relative", "C", grid["sigmas"], grid["costs"]};
  double best = 1, worst = 0;
  for (const io::Json& row : grid["errors"]) {
    for (const io::Json& error : row) {
      if (error.is_null()) continue;
      best = std::min<double>(best, error);
      worst = std::max<double>(worst, error);
    }
  }
  for (const io::Json& row : grid["errors"]) {
    auto& shades = map.shades.emplace_back();
    auto& values = map.values.emplace_back();
    for (const io::Json& error : row) {
      shades.push_back(error.is_null() ? 1 : 0.05 + 0.8 * (error.get<double>() - best) / (worst - best + 0.01));
      values.push_back(error.is_null() ? "none" : fmt::format("{:.1f}", 100 * error.get<double>()));
    }
  }
  return {"grid", "Error over the σ × C grid",
          std::string(several_labels ? "100 less the mean average precision" : "Error") +
              " in % on the inner folds of the training images, averaged over the folds. Each fold takes its own "
              "lightest cell; no held-out image has a say.",
          draw(map), matrix_csv(map, map.rows, map.columns, [&](std::size_t r) { return map.values[r]; })};
}

Figure gram_map(const io::Json& gram) {
  const Names labels = gram["labels"];
  const std::vector<double> values = gram["values"];
  const std::size_t size = labels.size();
  // The gray scale is set without the diagonal, whose large values would take up most of the shades.
  std::vector<double> sorted;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i % (size + 1) != 0 || size == 1) sorted.push_back(values[i]);
  }
  std::sort(sorted.begin(), sorted.end());
  const double low = sorted[sorted.size() / 100], high = std::max(low + 1e-9, sorted[sorted.size() * 199 / 200]);
  cv::Mat pixels(static_cast<int>(size), static_cast<int>(size), CV_8U);
  std::string csv = "class";
  for (const std::string& label : labels) csv += "," + io::csv_text(label);
  for (std::size_t i = 0; i < values.size(); ++i) {
    pixels.data[i] = cv::saturate_cast<uchar>(255 * (high - values[i]) / (high - low));
    csv += fmt::format("{},{:g}", i % size == 0 ? "\n" + io::csv_text(labels[i / size]) : "", values[i]);
  }
  constexpr double kLeft = 236, kSide = 624;
  Drawing drawing(kLeft + kSide + 10, kSide + 16);
  drawing.image({kLeft, 8}, {kSide, kSide}, "png", io::base64(io::encode_png(pixels)),
                R"(style="image-rendering:pixelated")");
  const double step = kSide / static_cast<double>(size);
  double last_name = -100;
  for (std::size_t first = 0, last = 0; first < size; first = last) {
    while (last < size && labels[last] == labels[first]) ++last;
    const double top = 8 + step * static_cast<double>(first), middle = 8 + step * static_cast<double>(first + last) / 2;
    drawing.line({kLeft - 5, top}, {kLeft, top}, R"(stroke="#555")");
    if (middle - last_name < 13) continue;
    drawing.text({kLeft - 8, middle}, shortened(labels[first], 32), "end");
    last_name = middle;
  }
  return {"gram", "Gram matrix",
          fmt::format(
              "{} training images of fold 0, ordered by class, from {:.3g} (white) to {:.3g} (black). Dark squares on "
              "the diagonal are classes that the kernel holds together. Smallest eigenvalue: {:.3g}.",
              size, low, high, gram["smallest_eigenvalue"].get<double>()),
          drawing, csv + "\n"};
}

Figure decision_values(const io::Json& classes, const Names& names) {
  const Table members = column_of<std::vector<double>>(classes, "own"),
              others = column_of<std::vector<double>>(classes, "others");
  std::string csv = "class,images,p5,p25,p50,p75,p95\n";
  for (std::size_t c = 0; c < names.size(); ++c) {
    for (const auto& [side, box] : {std::pair("own", &members[c]), std::pair("others", &others[c])}) {
      csv += io::csv_text(names[c]) + "," + side;
      for (const double value : *box) csv += fmt::format(",{:.4f}", value);
      csv += "\n";
    }
  }
  return {"decision_values", "Decision values",
          "Each class's SVM on its own held-out images (filled) and on all others (hollow). Boxes span the quartiles, "
          "whiskers the 5th to the 95th percentile.",
          draw_boxes(names, members, others, "decision value"), csv};
}

Figure convergence(const io::Json& curves) {
  LineChart chart{.x_title = "iteration", .y_title = "mean move of a center", .log_y = true};
  for (const io::Json& curve : curves) {
    Series& series = chart.series.emplace_back();
    series.name = fmt::format("fold {}, fuzzifier {:g}", chart.series.size() - 1, curve["fuzzifier"].get<double>());
    for (const double move : curve["movements"]) {
      series.points.push_back({static_cast<double>(series.points.size() + 1), move});
    }
  }
  return line_figure(
      "fcm_convergence", "Fuzzy c-means convergence",
      fmt::format("For the first center set and feature type, with fuzzifier {:g} in fold 0. Descriptors "
                  "have a total variance of 1.",
                  curves[0]["fuzzifier"].get<double>()),
      {chart});
}

Figure stage_times(const io::Json& timings) {
  Names stages;
  std::vector<BarColumn> columns{{"seconds, slowest rank"}, {"of which communication, mean"}};
  for (const auto& stage : timings["stages"].items()) {
    stages.push_back(stage.key());
    columns[0].values.push_back(stage.value()["seconds"]);
    columns[1].values.push_back(stage.value()["communication_seconds"]);
  }
  return bar_figure("stage_times", "Time per stage",
                    timings["resumed"] ? "This job reused stored work, which is not counted."
                                       : "Communication includes waiting for other ranks.",
                    "stage", stages, columns);
}

}  // namespace

Figure confusion_figure(const Results& stored) {
  const auto& [results, counts] = stored;
  const Names names = column_of<std::string>(results["classes"], "name");
  Indices classes = first_indices(names.size());
  std::string caption = "Held-out images of all folds. Darker cells hold more of their row.";
  if (results.value("multi_label", false)) {
    caption =
        "The diagonal has the labels that were found. Elsewhere, an image lost its row's label and wrongly got its "
        "column's.";
  }
  if (classes.size() > kDrawnClasses) {
    const auto recalls = column_of<double>(results["classes"], "recall");
    std::stable_sort(classes.begin(), classes.end(), [&](auto a, auto b) { return recalls[a] < recalls[b]; });
    classes.resize(kDrawnClasses);
    caption += fmt::format(" Only the {} classes with the lowest recall are drawn.", kDrawnClasses);
  }
  const HeatMap map = confusion_of(counts, names, classes);
  return {"confusion", "Confusion matrix", caption, draw(map),
          matrix_csv(map, names, names, [&](std::size_t r) { return stored.confusion.row(r); })};
}

std::vector<Figure> class_figures(const Results& results) {
  const Names names = column_of<std::string>(results.fields["classes"], "name");
  std::vector<Figure> figures;
  if (results.fields["multi_label"]) figures.push_back(label_precisions(results.fields, names));
  figures.push_back(class_errors(results.fields, names));
  figures.push_back(confusion_figure(results));
  return figures;
}

std::vector<Figure> fitting_figures(const io::Json& results, const io::Json& details, const io::Json& timings) {
  const Names names = column_of<std::string>(results["classes"], "name");
  std::vector<Figure> figures;
  figures.push_back(tuning_grid(details["grid"], results["multi_label"]));
  figures.push_back(gram_map(details["gram"]));
  figures.push_back(decision_values(details["classes"], names));
  figures.push_back(bar_figure("support_vectors", "Support vectors", "Of each class's SVM, averaged over the folds.",
                               "class", names,
                               {{"support vectors", column_of<double>(details["classes"], "support_vectors")}}));
  if (!details["convergence"].empty()) figures.push_back(convergence(details["convergence"]));
  figures.push_back(stage_times(timings));
  return figures;
}

}  // namespace imk

#include "pipeline/report/scaling.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "io/error.hpp"
#include "io/run_folder/run_directory.hpp"
#include "io/text/json.hpp"
#include "io/text/text.hpp"
#include "pipeline/report/figure.hpp"

namespace imk {
namespace {

// Each stage, with the power of the number of images by which its work grows.
constexpr std::array<std::pair<const char*, double>, 7> kStages{
    {{"total", 1}, {"index", 1}, {"extract", 1}, {"cluster", 0}, {"select", 1}, {"gram", 2}, {"svm", 2}}};

enum Measure { kSeconds, kSpeedup, kEfficiency, kSerialFraction, kImbalance, kCommunication, kCoreHours, kMeasures };
constexpr std::array<const char*, kMeasures> kColumns{
    "seconds", "speedup", "efficiency", "serial_fraction", "load_imbalance", "communication_share", "core_hours"};

struct Shape {
  std::size_t cores = 0, ranks = 0, threads = 0, nodes = 0, images = 0;
  bool operator<(const Shape& other) const {
    return std::tie(cores, ranks, nodes, images) < std::tie(other.cores, other.ranks, other.nodes, other.images);
  }
};
// The repeats of each shape of job, smallest first.
using Study = std::map<Shape, std::vector<io::Json>>;

Study read_study(const std::vector<std::string>& runs, bool weak) {
  Study study;
  io::Json first;
  for (const std::string& run : runs) {
    const io::Json timings = io::read_json(io::RunDirectory(run).timings());
    if (first.is_null()) first = timings;
    if (timings["resumed"]) {
      throw io::InputError("{} was resumed, so its times leave out stored work; repeat it in a new folder", run);
    }
    const auto refuse_unless_same = [&](const char* field, const char* how) {
      if (timings[field] != first[field]) throw io::InputError("{} and {} did different work: {}", runs[0], run, how);
    };
    refuse_unless_same("work", "their options or solvers differ. Repeat them with the same options, and pin --solver");
    refuse_unless_same("simulated", "one is simulated. Study them apart");
    if (!weak) refuse_unless_same("dataset", "their images differ. Use the same corpus and --limit, or --weak");
    const std::size_t ranks = timings["ranks"], threads = timings["threads"];
    study[{ranks * threads, ranks, threads, timings["nodes"], timings["images"]}].push_back(timings);
  }
  if (study.size() < 2) {
    throw io::InputError("a scaling study needs runs with at least two different numbers of ranks or threads");
  }
  return study;
}

// The median of one field over the repeats. The stage "total" is the sum over the stages, except that its seconds are
// the whole job's.
double median(const std::vector<io::Json>& repeats, const std::string& stage, const std::string& field) {
  std::vector<double> values;
  for (const io::Json& timings : repeats) {
    double sum = 0;
    for (const auto& item : timings["stages"].items()) {
      if (stage == "total" || item.key() == stage) sum += item.value()[field].get<double>();
    }
    values.push_back(stage == "total" && field == "seconds" ? timings["seconds"].get<double>() : sum);
  }
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::array<double, kMeasures> measures_of(const Study& study, const Shape& shape, const std::string& stage,
                                          double power) {
  const auto& [base, base_repeats] = *study.begin();
  const auto median_of = [&](const char* field) { return std::max(1e-12, median(study.at(shape), stage, field)); };
  const double seconds = median_of("seconds"),
               cores = static_cast<double>(shape.cores) / static_cast<double>(base.cores);
  const double work = std::pow(static_cast<double>(shape.images) / static_cast<double>(base.images), power);
  const double speedup = work * median(base_repeats, stage, "seconds") / seconds;
  return {seconds,
          speedup,
          speedup / cores,
          cores > 1 ? (1 / speedup - 1 / cores) / (1 - 1 / cores) : NAN,  // Karp and Flatt's
          median_of("max_work_seconds") / median_of("mean_work_seconds") - 1,
          median_of("communication_seconds") / seconds,
          seconds * static_cast<double>(shape.cores) / 3600};
}

void add_point(LineChart& chart, const std::string& name, Point point) {
  auto series = std::find_if(chart.series.begin(), chart.series.end(), [&](const Series& s) { return s.name == name; });
  if (series == chart.series.end()) series = chart.series.insert(series, {name});
  series->points.push_back(point);
}

}  // namespace

std::string write_scaling_study(const std::vector<std::string>& runs, const io::Path& folder, bool weak) {
  const Study study = read_study(runs, weak);
  const bool simulated = study.begin()->second[0]["simulated"];
  const std::string title = fmt::format("{}{} scaling", simulated ? "SIMULATED " : "", weak ? "weak" : "strong");
  std::string table = fmt::format("{}, against {} x {} (ranks x threads); medians of the repeats\n", title,
                                  study.begin()->first.ranks, study.begin()->first.threads);
  std::string csv = "stage,nodes,ranks,threads,cores,images,repeats,simulated";
  for (const char* column : kColumns) csv += fmt::format(",{}", column);
  std::array<std::map<std::size_t, LineChart>, kMeasures> charts;  // a panel for each thread count
  for (const auto& [stage, power] : kStages) {
    table += fmt::format(
        "\n{:<8} threads    images    seconds  speed-up  efficiency  serial  imbalance  comm.  core-hours\n", stage);
    for (const auto& [shape, repeats] : study) {
      const auto m = measures_of(study, shape, stage, power);
      table += fmt::format("{:8} {:7} {:9} {:10.3f} {:9.2f} {:10.0f}% {:>7} {:9.0f}% {:5.0f}% {:11.4f}\n", shape.ranks,
                           shape.threads, shape.images, m[kSeconds], m[kSpeedup], 100 * m[kEfficiency],
                           std::isnan(m[kSerialFraction]) ? "" : fmt::format("{:.3f}", m[kSerialFraction]),
                           100 * m[kImbalance], 100 * m[kCommunication], m[kCoreHours]);
      csv += fmt::format("\n{},{},{},{},{},{},{},{}", stage, shape.nodes, shape.ranks, shape.threads, shape.cores,
                         shape.images, repeats.size(), simulated);
      for (std::size_t i = 0; i < kMeasures; ++i) {
        csv += std::isnan(m.at(i)) ? "," : fmt::format(",{:.6g}", m.at(i));
        const LineChart blank{.title = fmt::format("{}, {} a rank", title, io::counted(shape.threads, "thread")),
                              .x_title = "cores",
                              .y_title = kColumns.at(i),
                              .log_x = true,
                              .log_y = i == kSeconds || i == kSpeedup || i == kCoreHours};
        add_point(charts.at(i).try_emplace(shape.threads, blank).first->second, stage,
                  {static_cast<double>(shape.cores), m.at(i)});
      }
    }
  }
  for (std::size_t i = 0; i < kMeasures; ++i) {
    std::vector<LineChart> panels;
    for (const auto& panel : charts.at(i)) panels.push_back(panel.second);
    line_figure(kColumns.at(i), "", "", panels).save(folder);
  }
  io::write_text(folder / "scaling.csv", csv + "\n");
  io::write_text(folder / "scaling.txt", table);
  return table;
}

}  // namespace imk

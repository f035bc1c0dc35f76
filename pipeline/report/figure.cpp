#include "pipeline/report/figure.hpp"

#include <fmt/format.h>

#include "io/text/csv.hpp"

namespace imk {
namespace {

std::string to_csv(const std::vector<LineChart>& charts) {
  std::string csv =
      fmt::format("panel,series,{},{}\n", io::csv_text(charts[0].x_title), io::csv_text(charts[0].y_title));
  for (const LineChart& chart : charts) {
    for (const Series& series : chart.series) {
      for (const Point point : series.points) {
        csv += fmt::format("{},{},{:g},{:g}\n", io::csv_text(chart.title), io::csv_text(series.name), point.x, point.y);
      }
    }
  }
  return csv;
}

std::string to_csv(const std::string& heading, const std::vector<std::string>& labels,
                   const std::vector<BarColumn>& columns) {
  std::string csv = heading;
  for (const BarColumn& column : columns) csv += "," + io::csv_text(column.title);
  std::vector<BarColumn> bounded = columns;
  std::erase_if(bounded, [](const BarColumn& column) { return column.intervals.empty(); });
  for (const BarColumn& column : bounded)
    csv += "," + io::csv_text(column.title + ", from") + "," + io::csv_text(column.title + ", to");
  for (std::size_t r = 0; r < labels.size(); ++r) {
    csv += "\n" + io::csv_text(labels[r]);
    for (const BarColumn& column : columns) csv += fmt::format(",{:g}", column.values[r]);
    for (const BarColumn& column : bounded)
      csv += fmt::format(",{:g},{:g}", column.intervals[r].first, column.intervals[r].second);
  }
  return csv + "\n";
}

}  // namespace

void Figure::save(const io::Path& folder) const {
  io::write_text(folder / (name + ".svg"), drawing.svg() + "\n");
  io::write_text(folder / (name + ".csv"), csv);
}

Figure bar_figure(const char* name, const char* title, const char* caption, const char* heading,
                  const std::vector<std::string>& labels, const std::vector<BarColumn>& columns) {
  return {name, title, caption, draw_bars(labels, columns), to_csv(heading, labels, columns)};
}

Figure line_figure(std::string name, std::string title, std::string caption, const std::vector<LineChart>& charts,
                   const std::string& csv) {
  std::vector<Drawing> panels;
  panels.reserve(charts.size());
  for (const LineChart& chart : charts) panels.push_back(draw(chart));
  return {std::move(name), std::move(title), std::move(caption), Drawing::grid(panels, 2),
          csv.empty() ? to_csv(charts) : csv};
}

}  // namespace imk

#pragma once

#include "pipeline/report/svg.hpp"

// Charts as SVG drawings. Series differ by dash, marker or shade as well as by hue, so that they survive a gray
// printer.
namespace imk {

struct Series {
  std::string name;
  std::vector<Point> points;
  bool marks = true;  // draw a marker at each point, if the points are few
};

struct LineChart {
  std::string title, x_title, y_title;
  std::vector<Series> series;
  bool log_x = false, log_y = false;
  bool from_zero = true;  // the y axis includes 0
  bool shares = false;    // both axes run from 0 to 1
  bool diagonal = false;  // draw a line from corner to corner
};
Drawing draw(const LineChart& chart);

// Horizontal bars: a row for each label, and a panel for each column.
struct BarColumn {
  std::string title;
  std::vector<double> values;
  std::vector<std::pair<double, double>> intervals;  // low and high for each value, or empty
};
Drawing draw_bars(const std::vector<std::string>& labels, const std::vector<BarColumn>& columns);

// Two box plots in each row. A box is five percentiles, or is empty.
Drawing draw_boxes(const std::vector<std::string>& labels, const std::vector<std::vector<double>>& filled,
                   const std::vector<std::vector<double>>& hollow, const std::string& title);

struct HeatMap {
  std::string row_title, column_title;
  std::vector<std::string> rows, columns;
  std::vector<std::vector<double>> shades;       // from 0, white, to 1, dark
  std::vector<std::vector<std::string>> values;  // printed in the cells where they fit, and shown on hover
};
Drawing draw(const HeatMap& map);

}  // namespace imk

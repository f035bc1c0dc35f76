#pragma once

#include "io/system/files.hpp"
#include "pipeline/report/charts.hpp"

namespace imk {

// A chart with its data.
struct Figure {
  std::string name, title, caption;
  Drawing drawing;
  std::string csv;

  // As NAME.svg and NAME.csv.
  void save(const io::Path& folder) const;
};

// Draws the charts two in a row. An empty `csv` stands for a table of the charts' points.
Figure line_figure(std::string name, std::string title, std::string caption, const std::vector<LineChart>& charts,
                   const std::string& csv = "");
// `heading` names the column of the labels in the CSV.
Figure bar_figure(const char* name, const char* title, const char* caption, const char* heading,
                  const std::vector<std::string>& labels, const std::vector<BarColumn>& columns);

}  // namespace imk

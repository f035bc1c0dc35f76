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

std::string to_csv(const std::vector<LineChart>& charts);
std::string to_csv(const std::string& heading, const std::vector<std::string>& labels,
                   const std::vector<BarColumn>& columns);
std::string to_csv(const HeatMap& map);

// Panels, two in a row.
Figure line_figure(std::string name, std::string title, std::string caption, const std::vector<LineChart>& charts);

}  // namespace imk

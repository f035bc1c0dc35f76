#pragma once

#include <string>
#include <vector>

#include "io/system/files.hpp"

namespace imk {

struct SweepRow {
  double sigma = 0, cost = 0, error = 0, nested_error = 0, selected_points = 0;
  std::size_t label = 0;
};

// The rows of sweep.csv that share their first four columns and their last two.
struct SweepSetting {
  std::string key;  // those columns, as written
  double centers = 0;
  // The parts of its name. Some are left empty where all settings share them.
  std::string method, features, position, size;
  std::size_t classes = 0;
  std::vector<SweepRow> rows;

  [[nodiscard]] std::string name() const;
  // The name without the number of centers.
  [[nodiscard]] std::string family() const;
  // A class's row with the least error on the test folds, over all sigmas or at one.
  [[nodiscard]] const SweepRow& best(std::size_t label, double sigma = 0) const;
  // The mean over classes of one figure of those rows.
  [[nodiscard]] double mean_of_best(double SweepRow::*figure, double sigma = 0) const;
};

struct SweepTable {
  explicit SweepTable(const io::Path& csv);

  // Each family's setting with the most centers.
  [[nodiscard]] std::vector<const SweepSetting*> largest() const;

  std::vector<std::string> classes;
  std::vector<double> sigmas;
  std::vector<SweepSetting> settings;
};

}  // namespace imk

#pragma once

#include <string>
#include <vector>

#include "io/system/files.hpp"

namespace imk {

// One row of sweep.csv: the errors of the class `label` at one σ and C.
struct SweepRow {
  double sigma = 0, cost = 0, error = 0, nested_error = 0, selected_points = 0;
  std::size_t label = 0;
};

// The rows of sweep.csv that share their first four columns and their last two.
struct SweepSetting {
  std::string key;  // those columns, as written
  double centers = 0;
  // The parts of the setting's name. A part may be empty if all settings share it.
  std::string method, features, position, size;
  std::size_t classes = 0;
  std::vector<SweepRow> rows;

  [[nodiscard]] std::string name() const;
  // The name without the number of centers.
  [[nodiscard]] std::string family() const;
  // A class's row with the least error on the test folds, at one σ, or over all σ if `sigma` is 0.
  [[nodiscard]] const SweepRow& best(std::size_t label, double sigma = 0) const;
  // The mean over the classes of one member of their `best` rows.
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

#include "pipeline/report/sweep_table.hpp"

#include <algorithm>
#include <cmath>

#include "io/text/csv.hpp"
#include "io/text/text.hpp"

namespace imk {
namespace {

// The index of `value`, which is appended if it is new.
template <class T>
std::size_t find_or_append(std::vector<T>& values, const T& value) {
  const auto place = static_cast<std::size_t>(std::find(values.begin(), values.end(), value) - values.begin());
  if (place == values.size()) values.push_back(value);
  return place;
}

SweepSetting setting_of(const std::string& key, const std::vector<std::string>& cells) {
  SweepSetting setting{.key = key, .features = cells[12], .position = "position " + cells[13]};
  if (cells[0] == "matching") {
    setting.method = "Matching";
    return setting;
  }
  setting.centers = io::parse_number(cells[2]).value_or(0);
  setting.method = "IM, " + cells[1] + (cells[3] == "1" ? "" : ", " + cells[3] + " neighbors");
  setting.size = cells[2] + " centers";
  return setting;
}

// Clears one part of the settings' names if all settings share it, and returns whether they did.
bool clear_if_constant(std::vector<SweepSetting>& settings, std::string SweepSetting::*part) {
  if (std::ranges::adjacent_find(settings, std::not_equal_to(), part) != settings.end()) return false;
  for (SweepSetting& setting : settings) (setting.*part).clear();
  return true;
}

// Drops the parts of the names that tell no settings apart, since a legend has no room for all four parts.
void shorten_names(std::vector<SweepSetting>& settings) {
  const bool same_features = clear_if_constant(settings, &SweepSetting::features);
  const bool same_position = clear_if_constant(settings, &SweepSetting::position);
  if (same_features && same_position) return;
  clear_if_constant(settings, &SweepSetting::method);
  clear_if_constant(settings, &SweepSetting::size);
}

std::string name_of(std::vector<std::string> parts) {
  std::erase(parts, "");
  return io::join(parts, ", ");
}

}  // namespace

std::string SweepSetting::family() const { return name_of({features, position, method}); }

std::string SweepSetting::name() const { return name_of({family(), size}); }

const SweepRow& SweepSetting::best(std::size_t label, double sigma) const {
  const auto sort_key = [&](const SweepRow& row) {
    return std::pair(row.label != label || (sigma > 0 && row.sigma != sigma), std::isnan(row.error) ? 2 : row.error);
  };
  return *std::min_element(rows.begin(), rows.end(),
                           [&](const auto& a, const auto& b) { return sort_key(a) < sort_key(b); });
}

double SweepSetting::mean_of_best(double SweepRow::*figure, double sigma) const {
  double sum = 0;
  for (std::size_t label = 0; label < classes; ++label) sum += best(label, sigma).*figure;
  return sum / static_cast<double>(classes);
}

SweepTable::SweepTable(const io::Path& csv) {
  const auto lines = io::parse_csv(io::read_text(csv), ',');
  for (const io::CsvRow& line : std::span(lines).subspan(1)) {
    const auto& cells = line.cells;
    const auto number = [&](std::size_t column) { return io::parse_number(cells.at(column)).value_or(NAN); };
    const std::string key =
        io::join({cells.at(0), cells.at(1), cells.at(2), cells.at(3), cells.at(12), cells.at(13)}, ",");
    if (settings.empty() || settings.back().key != key) settings.push_back(setting_of(key, cells));
    find_or_append(sigmas, number(4));
    settings.back().rows.push_back(
        {number(4), number(6), number(8), number(10), number(11), find_or_append(classes, cells[7])});
    settings.back().classes = classes.size();
  }
  shorten_names(settings);
}

std::vector<const SweepSetting*> SweepTable::largest() const {
  std::vector<std::string> families;
  std::vector<const SweepSetting*> chosen;
  for (const SweepSetting& setting : settings) {
    const std::size_t place = find_or_append(families, setting.family());
    if (place == chosen.size()) chosen.push_back(&setting);
    if (setting.centers > chosen[place]->centers) chosen[place] = &setting;
  }
  return chosen;
}

}  // namespace imk

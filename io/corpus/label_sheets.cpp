#include "io/corpus/label_sheets.hpp"

#include <algorithm>
#include <map>

#include "io/corpus/spellings.hpp"
#include "io/error.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace {

// Replaces each patient's row by a row for each file that `sheets_of_files` list for that patient. The row of a patient
// without such files stays, since it may still be a prefix row.
void name_files(const std::vector<std::string>& sheets_of_files, const SheetColumns& named, Sheet& patients) {
  const SheetColumns by_patient{.path = named.path, .group = patients.column_of_patients, .split = "none"};
  const Notify told_elsewhere = [](const std::string& /*remark*/) {};
  std::multimap<std::string, std::string> files;
  for (const std::string& sheet : sheets_of_files) {
    for (const Entry& row : read_sheet(sheet, by_patient, SheetUse::kOverridden, told_elsewhere).rows) {
      files.emplace(plain_name(row.group), row.path);
    }
  }
  Entries rows;
  for (Entry& patient : patients.rows) {
    if (patient.group.empty()) patient.group = patient.path;
    const auto [first, last] = files.equal_range(plain_name(clean_label(patient.path)));
    if (first == last) rows.push_back(patient);
    for (auto file = first; file != last; ++file) rows.emplace_back(patient).path = file->second;
  }
  patients.rows = std::move(rows);
}

}  // namespace

std::vector<Sheet> read_label_sheets(const CorpusSource& source, const std::vector<std::string>& manifests,
                                     const Notify& notify) {
  SheetColumns named = source.columns;
  std::vector<std::string> all = manifests, sheets_of_files;
  all.insert(all.end(), source.labels.begin(), source.labels.end());
  for (std::size_t i = 0; i < all.size() && all.size() > 1 && !source.labels.empty(); ++i) {
    const std::vector<std::string> columns = columns_beside_paths(all[i], source.columns);
    if (!columns.empty()) sheets_of_files.push_back(all[i]);
    named.of_other_sheets.insert(named.of_other_sheets.end(), columns.begin(), columns.end());
  }
  const SheetUse use = source.labels.size() == 1 ? SheetUse::kOnlySheet : SheetUse::kOneOfSeveral;
  std::vector<Sheet> sheets;
  for (const std::string& file : source.labels) {
    Sheet& sheet = sheets.emplace_back(read_sheet(file, named, use, notify));
    if (!sheet.has_labels) notify(fmt::format("{} has no column of labels, and gives none", file));
    if (sheet.column_of_patients.empty()) continue;
    notify(fmt::format("{} has no column of paths, so its rows are joined by '{}'; --path-column names one", file,
                       sheet.column_of_patients));
    name_files(sheets_of_files, named, sheet);
  }
  if (!sheets.empty() && std::ranges::none_of(sheets, &Sheet::has_labels)) {
    throw InputError("none of {} has a column '{}'; name the one of labels with --label-column", some_of(source.labels),
                     named.label_name());
  }
  return sheets;
}

}  // namespace imk::io

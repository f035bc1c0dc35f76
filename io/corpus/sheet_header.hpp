#pragma once

#include <array>
#include <span>

#include "io/corpus/sheet.hpp"
#include "io/error.hpp"
#include "io/text/csv.hpp"

// Which column of a sheet holds what: by its name, or else by its values.
namespace imk::io {

enum Column { kPath, kLabel, kGroup, kFold, kSplit, kStratum, kBag, kColumns };
constexpr std::size_t kAbsent = std::string::npos, kListedColumns = 12;

struct MissingColumn : InputError {
  using InputError::InputError;
};

struct Header {
  char delimiter = ',';
  std::size_t row = 0;  // among the sheet's rows
  CsvRow names;
  // The position of each Column in a row, or kAbsent.
  std::array<std::size_t, kColumns> columns{};
  std::vector<std::size_t> flag_columns;  // positions of the 0/1 columns that give the labels together
  bool is_of_patients = false;            // the sheet has no paths, so another column stands in for them

  [[nodiscard]] bool has(Column column) const { return columns.at(column) != kAbsent; }
  [[nodiscard]] bool is_of_picks() const { return find(kPickColumns[0]) != kAbsent; }
  [[nodiscard]] bool uses(std::size_t position) const;
  [[nodiscard]] const std::string& name_of(Column column) const { return names.cells.at(columns.at(column)); }
  // The position of the first column of that name at or after `from`, ignoring case; or kAbsent.
  [[nodiscard]] std::size_t find(const std::string& name, std::size_t from = 0) const;
};

// A row's cleaned cell, or an empty string if the row ends before `position`.
std::string cell_at(const CsvRow& row, std::size_t position);

// The first row, under any delimiter, that names the paths and the labels, or else the paths. Throws MissingColumn.
Header find_header(const Path& file, std::string_view text, const SheetColumns& named, SheetUse use);

// Finds a split column, and one-hot label columns, by the values of the columns that are still unused. Throws
// MissingColumn if the sheet must have labels and has none.
void recognize_columns(const Path& file, std::span<const CsvRow> rows, const SheetColumns& named, SheetUse use,
                       const Notify& notify, Header& header);

}  // namespace imk::io

#pragma once

#include "io/corpus/entry.hpp"

namespace imk::io {

// The cells of a sheet's row, as text.
struct SheetRow {
  std::size_t line = 0;
  std::string path, label, group, stratum, bag;
  std::string side;  // its split, or else its fold
  bool label_is_quoted = false;
};

// A spreadsheet saves merged cells as a value in their first row, and blanks below. This fills such blanks in, if the
// column would say next to nothing otherwise. Throws InputError if the blanks could be either merged or meant.
void fill_merged_cells(std::vector<SheetRow>& rows, const Path& file, bool keeps_blank_labels, const Notify& notify);

}  // namespace imk::io

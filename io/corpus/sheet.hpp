#pragma once

#include "io/corpus/entry.hpp"

namespace imk::io {

// Header names; empty stands for the usual one.
struct SheetColumns {
  std::string path, label, group;
};

// The rows of a CSV manifest, with `path`, `label`, `group`, `fold` and `split` filled in.
Entries read_sheet(const Path& file, const SheetColumns& columns, bool needs_labels, const Notify& notify);

// A path from a sheet, with Windows' backslashes turned round.
std::string with_slashes(std::string path);

}  // namespace imk::io

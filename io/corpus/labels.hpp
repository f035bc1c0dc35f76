#pragma once

#include "io/corpus/sheet.hpp"

namespace imk::io {

// Gives `entries` the labels, groups, folds and splits of the sheet's rows, matched by name.
void join_labels(Entries& entries, const Path& file, const SheetColumns& columns, const Notify& notify);

}  // namespace imk::io

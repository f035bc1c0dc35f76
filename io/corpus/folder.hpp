#pragma once

#include "io/corpus/entry.hpp"

namespace imk::io {

// Every file below `root` that is not clutter, sorted by its path from there. Symbolic links are followed, and
// each folder is visited once.
Entries list_folder(const Path& root, const Spread& spread, const Notify& notify);
// Lookup::kFolder.
Entries read_folder(const Entry& folder);

}  // namespace imk::io

#pragma once

#include "io/corpus/sheet.hpp"

namespace imk::io {

// Lookup::kArchive. One entry for each sample, sorted by path, with the label of its .cls or .json or of a metadata
// file. Archives inside it are listed too.
Entries list_archive(const Entry& seed, const SheetColumns& fields);

}  // namespace imk::io

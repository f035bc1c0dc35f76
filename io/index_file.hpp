#pragma once

#include <optional>

#include "io/corpus/entry.hpp"

namespace imk::io {

// The table of every input. `source` is a digest of the options that chose them.
void write_index(const Path& path, const Entries& entries, const std::string& source);

struct StoredIndex {
  Entries entries;
  std::string source;
};
// Nothing if the file is missing or damaged.
std::optional<StoredIndex> read_index(const Path& path);

}  // namespace imk::io

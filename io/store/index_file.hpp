#pragma once

#include <optional>

#include "io/corpus/entry.hpp"

namespace imk::io {

// The table of every input.
struct StoredIndex {
  Entries entries;
  std::string source;  // a digest of the options that chose them
  // The sheets that were read for them, each with a digest of its bytes. An index before format 4 lists none.
  std::vector<std::string> sheets;
  std::vector<std::uint64_t> sheet_digests;
  bool lists_sheets = true;
};

// Both are collective, and each rank has its own entries.
void write_index(mpi::Communicator& world, const Path& path, const StoredIndex& index);

// Nothing if the file is missing or damaged.
std::optional<StoredIndex> read_index(mpi::Communicator& world, const Path& path);

}  // namespace imk::io

#pragma once

#include <optional>

#include "io/corpus/entry.hpp"

namespace imk::io {

// The contents of index.h5, which lists every input of a run.
struct StoredIndex {
  Entries entries;
  std::string source;  // a hash of the options that chose the entries
  // The sheets that the entries were read from, each with a hash of its bytes. An index before format 4 lists none.
  std::vector<std::string> sheets;
  std::vector<std::uint64_t> sheet_digests;
  bool lists_sheets = true;
};

// Both are collective, and each rank holds one block of the entries.
void write_index(mpi::Communicator& world, const Path& path, const StoredIndex& index);

// Nothing if the file is missing or damaged.
std::optional<StoredIndex> read_index(mpi::Communicator& world, const Path& path);

}  // namespace imk::io

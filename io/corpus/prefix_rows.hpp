#pragma once

#include <map>
#include <optional>
#include <span>

#include "io/corpus/entry.hpp"

namespace imk::io {

// Prefix rows are the rows of a sheet that name no single file, but a folder, or the start of the names of files or
// folders, as a slide's barcode does.
struct PrefixRows {
  std::map<std::size_t, Entry> by_number;              // the rows that match some entry, on every rank
  std::vector<std::optional<std::size_t>> of_entries;  // for each local entry, the number of its most specific row
};

// Collective. Each rank gives its entries, and its part of the numbered `rows` that name no file. `folder` is as for
// `join_labels`. If fewer rows match than the `rows_of_files` that did name a file, the sheet is taken to list files:
// rows then match only folders, and rows that are numbers match nothing.
PrefixRows find_prefix_rows(mpi::Communicator& world, std::span<const Entry> entries, const std::string& folder,
                            const Entries& rows, std::size_t rows_of_files, const Path& sheet);

}  // namespace imk::io

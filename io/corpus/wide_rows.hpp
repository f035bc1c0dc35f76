#pragma once

#include <map>
#include <optional>
#include <span>

#include "io/corpus/entry.hpp"

namespace imk::io {

// Rows of a sheet that name no file, but a folder, or how the names of files or folders begin, as a barcode does.
struct WideRows {
  std::map<std::size_t, Entry> by_number;              // those that name some entry, on every rank
  std::vector<std::optional<std::size_t>> of_entries;  // the number of each entry's narrowest one
};

// Collective. Each rank gives its own entries, and some of the numbered `rows` that name none of them as a file.
// `folder` is how the entries' paths begin where the sheet lies. Where more rows than these name single files, one that
// is a number or begins a name is taken to be that of a missing file.
WideRows find_wide_rows(mpi::Communicator& world, std::span<const Entry> entries, const std::string& folder,
                        const Entries& rows, std::size_t rows_of_files, const Path& sheet);

}  // namespace imk::io

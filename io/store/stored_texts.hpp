// Stores a column of strings. HDF5 pads all strings to one width, so the few that are far longer than the mean are
// stored separately in long/NAME, and their rows in the column are left empty.
#pragma once

#include "io/store/stored_file.hpp"
#include "mpi/communicator/communicator.hpp"

namespace imk::io {

// Collective. Writes the long texts to `file`, which is null except on the root, and empties them in `local`.
void set_long_texts_apart(mpi::Communicator& world, FileWriter* file, const std::string& name,
                          std::vector<std::string_view>& local);
// Puts the long texts back into `texts`, which are the column's rows from `first_row` on.
std::vector<std::string> with_long_texts(const FileReader& file, const std::string& name, std::size_t first_row,
                                         std::vector<std::string> texts);

// Writes a whole column from one process.
void write_texts(FileWriter& file, const std::string& name, const std::vector<std::string>& texts);

}  // namespace imk::io

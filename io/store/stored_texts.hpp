// Many texts in a stored file. Strings have a fixed width, so the few that are far longer than the others lie apart, in
// long/NAME, and leave their rows empty.
#pragma once

#include "io/store/stored_file.hpp"
#include "mpi/communicator/communicator.hpp"

namespace imk::io {

// Collective. Each rank gives its own texts, and the first gives the file.
void set_long_texts_apart(mpi::Communicator& world, FileWriter* file, const std::string& name,
                          std::vector<std::string_view>& own);
// For texts that begin at this row.
std::vector<std::string> with_long_texts(const FileReader& file, const std::string& name, std::size_t first_row,
                                         std::vector<std::string> texts);

// For a process that has all of the texts.
void write_texts(FileWriter& file, const std::string& name, const std::vector<std::string>& texts);

}  // namespace imk::io

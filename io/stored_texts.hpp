#pragma once

#include "io/stored_file.hpp"

// Many texts in a stored file. Strings have a fixed width, so the few that are far longer than the others lie apart, in
// long/NAME, and leave their rows empty.
namespace imk::io {

void write_texts(FileWriter& file, const std::string& name, std::vector<std::string> texts);
std::vector<std::string> read_texts(const FileReader& file, const std::string& name);

}  // namespace imk::io

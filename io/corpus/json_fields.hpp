#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "io/system/files.hpp"

// JSON objects as rows of a sheet.
namespace imk::io {

using Fields = std::vector<std::pair<std::string, std::string>>;

// Each field's name and value, as text. Null and Python's NaN are empty, and a list or an object stays JSON. Returns
// nothing if `text` is not an object. Throws std::invalid_argument if it is nested too deeply.
std::optional<Fields> json_fields(const std::string& text);
// Ignores upper and lower case. Empty if there is no such field.
std::string field_named(const Fields& fields, const std::string& name);

// A header of all the fields' names, and then a row for each line.
std::string json_lines_as_csv(const Path& file, const std::string& text);

}  // namespace imk::io

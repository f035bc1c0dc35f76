#pragma once

#include <nlohmann/json.hpp>

#include "io/files.hpp"

namespace imk::io {

using Json = nlohmann::ordered_json;

// Adds the format version. Bytes of names that are not UTF-8 become replacement characters.
void write_json(const Path& path, const Json& object, int indent = 2);
// Throws DamagedFile.
Json read_json(const Path& path);
// Null if the file is missing or damaged.
Json read_json_if_sound(const Path& path);

}  // namespace imk::io

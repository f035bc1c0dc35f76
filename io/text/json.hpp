#pragma once

#include <nlohmann/json.hpp>

#include "io/system/files.hpp"

// imk's JSON files, each of which states its format version.
namespace imk::io {

using Json = nlohmann::ordered_json;

// Adds the format version, unless the object has one. Bytes that are not UTF-8 become replacement characters.
std::string json_text(const Json& object, int indent = 2);
void write_json(const Path& path, const Json& object, int indent = 2);
// Throws DamagedFile.
Json read_json(const Path& path);
// Null if the file is missing or damaged. The parser drops each element for which `keeps` returns false.
Json read_json_if_sound(const Path& path, const Json::parser_callback_t& keeps = nullptr);
[[noreturn]] void fail_to_read_json(const Path& path);

}  // namespace imk::io

#include "io/text/json.hpp"

#include <fstream>

#include "io/error.hpp"
#include "io/store/format.hpp"

namespace imk::io {

std::string json_text(const Json& object, int indent) {
  Json versioned{{"format_version", format_version_of("json")}};
  versioned.update(object);
  return versioned.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

void write_json(const Path& path, const Json& object, int indent) { write_text(path, json_text(object, indent)); }

Json read_json_if_sound(const Path& path, const Json::parser_callback_t& keeps) {
  if (!file_state(path).problem.empty()) return nullptr;
  std::ifstream file(path, std::ios::binary);
  if (!file) fail_to_read(path, errno);
  Json object = Json::parse(file, keeps, /*allow_exceptions=*/false);
  if (!object.is_object()) return nullptr;
  check_format_version(path, object.value("format_version", 0));
  return object;
}

Json read_json(const Path& path) {
  Json object = read_json_if_sound(path);
  if (object.is_null()) fail_to_read_json(path);
  return object;
}

void fail_to_read_json(const Path& path) {
  throw DamagedFile("{} is missing or damaged; finish that run first", path.string());
}

}  // namespace imk::io

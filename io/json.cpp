#include "io/json.hpp"

#include "io/error.hpp"
#include "io/format.hpp"

namespace imk::io {

void write_json(const Path& path, const Json& object, int indent) {
  Json versioned{{"format_version", format_version_of("json")}};
  versioned.update(object);
  write_text(path, versioned.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n");
}

Json read_json_if_sound(const Path& path) {
  Json object = Json::parse(file_state(path).problem.empty() ? read_text(path) : "", nullptr, false);
  if (!object.is_object()) return nullptr;
  check_format_version(path, object.value("format_version", 0));
  return object;
}

Json read_json(const Path& path) {
  Json object = read_json_if_sound(path);
  if (object.is_null()) throw DamagedFile("{} is missing or damaged; finish that run first", path.string());
  return object;
}

}  // namespace imk::io

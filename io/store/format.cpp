#include "io/store/format.hpp"

#include <map>

#include "io/error.hpp"

namespace imk::io {

int format_version_of(std::string_view kind) {
  static const std::map<std::string_view, int> changed{
      {"svms", 4},        {"run", 5},        {"shard", 5},      {"plan", 2},     {"index", 4},    {"model", 5},
      {"config", 5},      {"tuning", 5},     {"survey", 5},     {"mistakes", 4}, {"centers", 5},  {"export", 5},
      {"calibration", 4}, {"checkpoint", 4}, {"decisions", 4},  {"search", 5},   {"probe", 4},    {"basis", 5},
      {"nested", 5},      {"copies", 5},     {"signatures", 5}, {"axes", 5},     {"neighbors", 5}};
  return changed.contains(kind) ? changed.at(kind) : 1;
}

void check_format_version(const Path& path, double version) {
  if (version > kNewestFormat) {
    throw InputError("{} has format version {}, newer than this imk reads (up to {}); upgrade imk", path.string(),
                     version, kNewestFormat);
  }
}

}  // namespace imk::io

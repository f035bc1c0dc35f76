#include "pipeline/model/stored_bases.hpp"

#include <fmt/format.h>

#include "io/store/record.hpp"

namespace imk {

void describe(io::Like<Basis> auto& record, const auto& member) {
  member("gains", record.gains);
  member("center", record.center);
  member("axes", record.axes);
  member("reach", record.reach);
  member("deviations", record.deviations, io::Since{5});
}

void write_bases(io::FileWriter& file, const std::string& group, const Bases& bases) {
  std::vector<std::string> types;
  for (const auto& [type, basis] : bases) {
    write_record(file, fmt::format("{}/{}", group, types.size()), basis);
    types.push_back(type);
  }
  file.write(group + "/types", types);
}

Bases read_bases(const io::FileReader& file, const std::string& group, const std::string& of_format_4) {
  Bases bases;
  if (file.version() == 4) {
    read_record(file, of_format_4, bases[kImported]);
    return bases[kImported].center.empty() ? Bases() : bases;
  }
  const std::vector<std::string> types = file.texts(group + "/types");
  for (std::size_t t = 0; t < types.size(); ++t) read_record(file, fmt::format("{}/{}", group, t), bases[types[t]]);
  return bases;
}

}  // namespace imk

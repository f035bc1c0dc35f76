#include "io/corpus/json_fields.hpp"

#include <algorithm>

#include "io/csv.hpp"
#include "io/error.hpp"
#include "io/json.hpp"
#include "io/text.hpp"

namespace imk::io {

std::optional<Fields> json_fields(const std::string& text) {
  const Json object = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) return std::nullopt;
  Fields fields;
  for (const auto& [name, value] : object.items()) {
    fields.emplace_back(name, value.is_string() ? value.get<std::string>() : value.is_null() ? "" : value.dump());
  }
  return fields;
}

std::string field_named(const Fields& fields, const std::string& name) {
  for (const auto& [own, value] : fields) {
    if (lowercase(own) == lowercase(name)) return value;
  }
  return "";
}

std::string json_lines_as_csv(const Path& file, const std::string& text) {
  std::vector<std::string> names;
  std::string rows;
  std::size_t number = 0;
  for (const std::string& line : split(text, '\n')) {
    ++number;
    const auto fields = trimmed(line).empty() ? Fields() : json_fields(line);
    if (!fields) throw InputError("{}, line {}: not a JSON object; each line must hold one", file.string(), number);
    std::vector<std::string> cells;
    for (auto [name, value] : *fields) {
      const auto column = static_cast<std::size_t>(std::find(names.begin(), names.end(), name) - names.begin());
      if (column == names.size()) names.push_back(name);
      std::replace(value.begin(), value.end(), '\n', ' ');
      cells.resize(std::max(cells.size(), column + 1));
      cells[column] = csv_text(value);
    }
    rows += join(cells, ",") + "\n";
  }
  for (std::string& name : names) name = csv_text(name);
  return join(names, ",") + "\n" + rows;
}

}  // namespace imk::io

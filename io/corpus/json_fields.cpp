#include "io/corpus/json_fields.hpp"

#include <algorithm>

#include "io/error.hpp"
#include "io/text/csv.hpp"
#include "io/text/json.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace {

constexpr int kDeepestNesting = 100;  // since copying and printing JSON recurse

// Python writes NaN and Infinity, which are not valid JSON.
std::string with_null_for_nan(std::string_view text) {
  std::string strict;
  bool in_string = false;
  while (!text.empty()) {
    std::size_t length = in_string && text[0] == '\\' ? 2 : 1;
    std::string_view next = text.substr(0, length);
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (!in_string && text.starts_with(word)) std::tie(length, next) = std::pair(word.size(), "null");
    }
    if (next == "\"") in_string = !in_string;
    strict += next;
    text.remove_prefix(std::min(length, text.size()));
  }
  return strict;
}

Json parsed(const std::string& text) {
  const auto check_depth = [](int depth, Json::parse_event_t /*event*/, const Json& /*value*/) {
    if (depth <= kDeepestNesting) return true;
    throw std::invalid_argument(fmt::format("its JSON is nested more than {} deep; flatten it", kDeepestNesting));
  };
  Json value = Json::parse(text, check_depth, /*allow_exceptions=*/false);
  if (!value.is_discarded()) return value;
  return Json::parse(with_null_for_nan(text), check_depth, /*allow_exceptions=*/false);
}

std::optional<Fields> fields_of_line(const Path& file, std::size_t number, const std::string& line) try {
  return trimmed(line).empty() ? Fields() : json_fields(line);
} catch (const std::invalid_argument& problem) {
  throw InputError("{}, line {}: {}", file.string(), number, problem.what());
}

}  // namespace

std::optional<Fields> json_fields(const std::string& text) {
  const Json object = parsed(text);
  if (!object.is_object()) return std::nullopt;
  Fields fields;
  for (const auto& [name, value] : object.items()) {
    fields.emplace_back(name, value.is_string() ? value.get<std::string>() : value.is_null() ? "" : value.dump());
  }
  return fields;
}

std::string field_named(const Fields& fields, const std::string& name) {
  for (const auto& [field, value] : fields) {
    if (lowercase(field) == lowercase(name)) return value;
  }
  return "";
}

std::string json_lines_as_csv(const Path& file, const std::string& text) {
  std::vector<std::string> names;
  std::string rows;
  std::size_t number = 0;
  for (const std::string& line : split(text, '\n')) {
    ++number;
    const auto fields = fields_of_line(file, number, line);
    if (!fields) throw InputError("{}, line {}: not a JSON object; each line must hold one", file.string(), number);
    std::vector<std::string> cells;
    for (auto [name, value] : *fields) {
      const auto column = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
      if (column == names.size()) names.push_back(name);
      std::ranges::replace(value, '\n', ' ');
      cells.resize(std::max(cells.size(), column + 1));
      cells[column] = csv_text(value);
    }
    rows += join(cells, ",") + "\n";
  }
  for (std::string& name : names) name = csv_text(name);
  return join(names, ",") + "\n" + rows;
}

}  // namespace imk::io

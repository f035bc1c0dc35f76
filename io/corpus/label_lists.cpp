#include "io/corpus/label_lists.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <stdexcept>

#include "io/corpus/sheet.hpp"
#include "io/json.hpp"
#include "io/text.hpp"

namespace imk::io {
namespace {

// A list as JSON or Python writes it.
std::vector<std::string> bracketed_items(const std::string& cell) {
  std::vector<std::string> items;
  if (const Json list = Json::parse(cell, nullptr, /*allow_exceptions=*/false); list.is_array()) {
    for (const Json& item : list) items.push_back(item.is_string() ? item.get<std::string>() : item.dump());
    return items;
  }
  for (const std::string& part : split(cell.substr(1, cell.size() - 2), ',')) {
    const std::string item = trimmed(part);
    const bool quoted = item.size() >= 2 && (item[0] == '\'' || item[0] == '"') && item.back() == item[0];
    items.push_back(quoted ? item.substr(1, item.size() - 2) : item);
  }
  return items;
}

bool says_yes(const std::string& name, const std::string& cell) {
  std::string word = lowercase(cell);
  std::replace(word.begin(), word.end(), ',', '.');
  if (parse_number(word) == 1 || word == "true" || word == "yes") return true;
  if (parse_number(word) == 0 || word == "false" || word == "no" || word.empty()) return false;
  throw std::invalid_argument(fmt::format("'{}' is '{}', and must be 0 or 1", name, abridged(cell)));
}

}  // namespace

std::string as_label_list(const std::string& cell) {
  if (cell.empty()) return cell;
  const bool bracketed = cell.starts_with('[') && cell.ends_with(']') && cell.find("]|[") == std::string::npos;
  std::set<std::string> labels;
  for (const std::string& part : split(bracketed ? join(bracketed_items(cell), "|") : cell, '|')) {
    labels.insert(clean_label(part));
  }
  labels.erase("");
  return labels.empty() ? kNoLabels : join({labels.begin(), labels.end()}, "|");
}

std::vector<std::string> labels_in(const std::string& list) {
  std::vector<std::string> labels = split(list, '|');
  std::erase(labels, "");
  return labels;
}

std::string joined_lists(const std::string& a, const std::string& b) {
  return a.empty() && b.empty() ? "" : as_label_list("|" + as_label_list(a) + "|" + as_label_list(b));
}

std::string labels_from_flags(const std::vector<std::string>& names, const std::vector<std::string>& cells) {
  std::string list;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!cells[i].empty()) list += "|" + (says_yes(names[i], cells[i]) ? names[i] : "");
  }
  return as_label_list(list);
}

}  // namespace imk::io

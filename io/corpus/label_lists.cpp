#include "io/corpus/label_lists.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <stdexcept>

#include "io/corpus/missing_labels.hpp"
#include "io/corpus/sheet.hpp"
#include "io/text/json.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace {

constexpr const char* kQuotes = "'\"";

// What lies between the brackets of [a, b], ('a', 'b'), {a,b}, c("a", "b") or array(['a', 'b'], dtype='<U1').
std::optional<std::string_view> inside_of(std::string_view cell) {
  for (const std::string_view start : {"array([", "np.array([", "tensor([", "list(["}) {
    if (cell.starts_with(start) && cell.ends_with(')'))
      return cell.substr(start.size(), cell.rfind(']') - start.size());
  }
  if (cell == "set()" || cell == "character(0)" || cell == "()") return "";
  const bool vector_of_r = cell.starts_with("c(");
  if (vector_of_r) cell.remove_prefix(1);
  if (cell.size() < 2 || cell.find("]|[") != std::string_view::npos) return std::nullopt;
  const std::string_view inside = cell.substr(1, cell.size() - 2);
  const std::string brackets{cell.front(), cell.back()};
  const bool tuple = brackets == "()" && (vector_of_r || inside.find(',') != std::string_view::npos);
  return tuple || brackets == "[]" || brackets == "{}" ? std::optional(inside) : std::nullopt;
}

// Takes a quoted text from the front, with its escapes undone.
std::string take_quoted(std::string_view& text) {
  const char quote = text[0];
  std::size_t end = 1;
  while (end < text.size() && text[end] != quote) end += text[end] == '\\' ? 2 : 1;
  std::string item(text.substr(1, end - 1));
  text.remove_prefix(std::min(text.size(), end + 1));
  if (item.find('\\') == std::string::npos) return item;
  for (std::size_t at = 0; (at = item.find("\\'", at)) != std::string::npos;) item.erase(at, 1);
  const Json unescaped = Json::parse('"' + item + '"', nullptr, /*allow_exceptions=*/false);
  return unescaped.is_string() ? unescaped.get<std::string>() : item;
}

// Takes one item from the front of `text`. NumPy writes 'a', b'a', np.str_('a'), 1. and np.int64(1).
std::string take_item(std::string_view& text, const char* separators) {
  const bool typed = text.starts_with("np.") && text.find('(') < text.find_first_of(separators);
  if (typed) text.remove_prefix(text.find('(') + 1);
  if (text.starts_with("b'") || text.starts_with("u'")) text.remove_prefix(1);
  const bool quoted = text.find_first_of(kQuotes) == 0;
  std::string item = quoted ? take_quoted(text) : "";
  const std::string_view rest = text.substr(0, text.find_first_of(quoted ? ", " : separators));
  text.remove_prefix(rest.size());
  if (quoted) return item;
  item = trimmed(rest);
  if ((typed && item.ends_with(')')) || (item.ends_with('.') && parse_number(item))) item.pop_back();
  return item;
}

// Commas separate the items, and so do spaces between numbers or quoted texts, as in NumPy's arrays.
std::vector<std::string> listed_items(std::string_view inside) {
  const auto is_value = [](const std::string& word) {
    return word.empty() || word == "..." || word == "nan" || word == "True" || word == "False" || parse_number(word);
  };
  const bool spaced = std::ranges::all_of(split(inside, ' '), is_value);
  std::vector<std::string> items;
  for (std::size_t next = 0; (next = inside.find_first_not_of(", ")) != std::string_view::npos;) {
    inside.remove_prefix(next);
    items.push_back(take_item(inside, spaced ? " " : ","));
  }
  return items;
}

}  // namespace

bool is_printed_list(const std::string& cell) { return inside_of(cell).has_value(); }

std::vector<std::string> items_of(const std::string& cell) {
  const auto inside = inside_of(cell);
  std::vector<std::string> items = split(inside ? join(listed_items(*inside), "|") : cell, '|');
  for (std::string& item : items) item = clean_label(item);
  std::erase(items, "");
  return items;
}

std::string label_list(const std::vector<std::string>& labels) {
  const std::set<std::string> sorted(labels.begin(), labels.end());
  return sorted.empty() ? kNoLabels : join({sorted.begin(), sorted.end()}, "|");
}

std::string as_label_list(const std::string& cell) { return cell.empty() ? cell : label_list(items_of(cell)); }

std::vector<std::string> labels_in(const std::string& list) {
  std::vector<std::string> labels = split(list, '|');
  std::erase(labels, "");
  return labels;
}

std::string joined_lists(const std::string& a, const std::string& b) {
  return a.empty() && b.empty() ? "" : as_label_list("|" + as_label_list(a) + "|" + as_label_list(b));
}

std::optional<bool> flag_in(const std::string& cell) {
  std::string word = lowercase(cell);
  std::replace(word.begin(), word.end(), ',', '.');
  if (parse_number(word) == 1 || word == "true" || word == "yes") return true;
  if (parse_number(word) == 0 || word == "false" || word == "no") return false;
  return std::nullopt;
}

std::string labels_from_flags(const std::vector<std::string>& names, const std::vector<std::string>& cells,
                              bool several_labels) {
  const auto is_unknown = [](const std::string& cell) {
    return cell.empty() || is_word_for_missing(cell) || parse_number(cell) == -1;
  };
  if (std::ranges::all_of(cells, is_unknown)) return "";
  std::vector<std::string> labels;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::optional<bool> flag = cells[i].empty() ? false : flag_in(cells[i]);
    if (!flag)
      throw std::invalid_argument(fmt::format("'{}' is '{}', and must be 0 or 1", names[i], abridged(cells[i])));
    if (*flag) labels.push_back(names[i]);
  }
  if (!several_labels && labels.size() != 1) {
    throw std::invalid_argument(
        fmt::format("{} of {} are 1, where one label has one; give --multi-label", labels.size(), some_of(names)));
  }
  return label_list(labels);
}

}  // namespace imk::io

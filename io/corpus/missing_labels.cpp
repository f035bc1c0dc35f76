#include "io/corpus/missing_labels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <unordered_set>

#include "io/text.hpp"

namespace imk::io {
namespace {

bool is_whole_with_point(const std::string& text) { return text.ends_with(".0") && parse_number(text); }

void join_spellings(Entries& entries, std::string Entry::*column, const char* name, const Notify& notify) {
  if (std::ranges::none_of(entries, is_whole_with_point, column)) return;
  std::unordered_set<std::string> written;
  for (const Entry& entry : entries) written.insert(entry.*column);
  std::set<std::string> joined;
  for (Entry& entry : entries) {
    std::string& text = entry.*column;
    const std::string plain = text.substr(0, text.rfind('.'));
    if (!is_whole_with_point(text) || !written.contains(plain)) continue;
    joined.insert(fmt::format("'{}' and '{}'", plain, text));
    text = plain;
  }
  if (!joined.empty()) notify(fmt::format("taken for one {}: {}", name, some_of({joined.begin(), joined.end()})));
}

}  // namespace

bool is_word_for_missing(const std::string& cell) {
  static constexpr std::array<std::string_view, 14> kWords{"NA",  "N/A", "n/a",  "#N/A", "<NA>", "#NA",  "NaN",
                                                           "nan", "NAN", "-nan", "null", "NULL", "Null", "\\N"};
  return std::ranges::count(kWords, cell) > 0;
}

bool is_minus_one(const std::string& cell) { return parse_number(cell) == -1 || cell == "\u22121"; }

void blank_hidden_sides(Entries& entries, const Notify& notify) {
  using Side = std::pair<Split, std::int32_t>;
  std::map<Side, bool> hidden;
  for (const Entry& entry : entries) {
    if (entry.label.empty()) continue;
    bool& all_so_far = hidden.try_emplace({entry.split, entry.fold}, true).first->second;
    all_so_far = all_so_far && is_minus_one(entry.label);
  }
  // Where -1 is a class of the other sides, one fold may well have no other.
  const auto is_class = [&](const Entry& entry) {
    return is_minus_one(entry.label) && !hidden.at({entry.split, entry.fold});
  };
  if (hidden.size() < 2 || std::ranges::any_of(entries, is_class)) return;
  std::size_t count = 0;
  for (Entry& entry : entries) {
    if (!is_minus_one(entry.label)) continue;
    entry.label.clear();
    ++count;
  }
  if (count > 0)
    notify(fmt::format("a whole side is labelled -1, which is taken for no label: {}", counted(count, "image")));
}

void join_spellings_of_numbers(Entries& entries, const Notify& notify) {
  join_spellings(entries, &Entry::label, "label", notify);
  join_spellings(entries, &Entry::group, "group", notify);
}

}  // namespace imk::io

#include "io/corpus/label_column.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "io/corpus/label_lists.hpp"
#include "io/corpus/missing_labels.hpp"
#include "io/error.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace {

using Items = std::vector<std::string>;
using Lists = std::map<std::string, Items>;  // the items of each distinct cell

bool is_number(const std::string& item) { return parse_number(item).has_value(); }

bool repeats_an_item(const Items& items) { return std::set(items.begin(), items.end()).size() < items.size(); }

Items parts_between(const std::string& text, char separator) {
  Items parts = split(text, separator);
  for (std::string& part : parts) part = trimmed(part);
  std::erase(parts, "");
  return parts;
}

// Among codes such as AF, AS and EU, "NA" may be North America rather than a missing label.
void refuse_doubtful_na(const LabelColumn& column) {
  const auto is_code = [](const std::string* cell) {
    return cell->empty() ||
           (cell->size() == 2 && std::ranges::all_of(*cell, [](char c) { return c >= 'A' && c <= 'Z'; }));
  };
  const auto is_na = [](const std::string* cell) { return *cell == "NA"; };
  if (!column.for_training || column.marks_text) return;
  if (std::ranges::none_of(column.cells, is_na) || !std::ranges::all_of(column.cells, is_code)) return;
  throw InputError(
      "{}: among labels of two capitals, 'NA' may be a class or no label; leave missing labels blank, and give such a "
      "class another name, or in a CSV file write it in quotes",
      column.source);
}

void blank_missing_labels(const LabelColumn& column, const Notify& notify) {
  refuse_doubtful_na(column);
  // "None" is a usual class among names, but among numbers it is Python's missing value.
  const auto is_no_name = [](const std::string* cell) {
    return cell->empty() || *cell == "None" || is_word_for_missing(*cell) || is_number(*cell);
  };
  const bool numbers = std::ranges::all_of(column.cells, is_no_name);
  std::set<std::string> words;
  for (std::string* cell : column.cells) {
    if (is_word_for_missing(*cell) || (numbers && *cell == "None")) words.insert(std::exchange(*cell, ""));
  }
  if (!words.empty())
    notify(fmt::format("{}: taken for no label: {}", column.source, some_of({words.begin(), words.end()})));
}

// Whether cells such as "bike day" or "sea;sunset" are lists: their parts are numbers, or recur in other cells.
bool are_lists_between(char separator, const Lists& lists, const LabelColumn& column) {
  std::map<std::string, std::size_t> uses;
  std::vector<Items> joined;
  for (const auto& [cell, items] : lists) {
    const Items parts = items.empty() ? items : parts_between(items[0], separator);
    for (const std::string& part : std::set(parts.begin(), parts.end())) ++uses[part];
    if (parts.size() > 1) joined.push_back(parts);
  }
  const auto is_tag = [&](const std::string& part) { return is_number(part) || uses[part] > 1; };
  const auto count_if = [&](const auto& test) { return static_cast<std::size_t>(std::ranges::count_if(joined, test)); };
  if (2 * count_if([&](const Items& parts) { return std::ranges::all_of(parts, is_tag); }) > joined.size()) return true;
  if (2 * count_if([&](const Items& parts) { return std::ranges::any_of(parts, is_tag); }) <= joined.size())
    return false;
  if (separator != ' ' || !column.for_training) return separator != ' ';
  throw InputError(
      "{}: '{}' may be one label or a list of labels; write lists as a|b, or if there are none, drop --multi-label",
      column.source, abridged(join(joined[0], " ")));
}

// If --multi-label is given but no image has several labels so far, the lists may have another separator than a bar.
void split_at_other_separators(Lists& lists, const LabelColumn& column, const Notify& notify) {
  const auto is_list = [](const auto& list) {
    const auto& [cell, items] = list;
    const bool has_quoted_item = is_printed_list(cell) && cell.find_first_of("'\"") != std::string::npos;
    return items.size() > 1 || has_quoted_item;
  };
  if (column.repeats_rows || std::ranges::any_of(lists, is_list)) return;
  for (const char separator : {';', ',', ' '}) {
    if (!are_lists_between(separator, lists, column)) continue;
    for (auto& [cell, items] : lists) {
      if (!items.empty()) items = parts_between(items[0], separator);
    }
    return notify(
        fmt::format("{}: labels are taken for lists, with '{}' between their items", column.source, separator));
  }
}

// Whether the lists are multi-hot vectors. Throws InputError for other vectors, whose numbers are not labels either.
bool are_flags(const Lists& lists, const LabelColumn& column) {
  const std::size_t length = lists.begin()->second.size();
  bool one_length = length > 1, flags = true, numbers = true, fractions = false;
  std::size_t repeating = 0;
  for (const auto& [cell, items] : lists) {
    if (std::ranges::count(items, "...") > 0) {
      throw InputError("{}: '{}' was abridged when it was printed; save the whole list", column.source, abridged(cell));
    }
    one_length = one_length && items.size() == length;
    repeating += repeats_an_item(items) ? 1 : 0;
    for (const std::string& item : items) {
      flags = flags && flag_in(item).has_value();
      numbers = numbers && is_number(item);
      fractions = fractions || std::fmod(parse_number(item).value_or(0), 1) != 0;
    }
  }
  if (flags && one_length) return true;
  const bool vectors = flags ? repeating > 0 : numbers && one_length && (fractions || 2 * repeating > lists.size());
  if (!vectors) return false;
  throw InputError(
      "{}: '{}' and the like are vectors, not lists of labels; give every image equally many flags of 0 and 1, or list "
      "the labels that it has",
      column.source, abridged(lists.rbegin()->first));
}

// The labels of a multi-hot vector are the positions of its ones, from 0.
Items positions_of_ones(const Items& flags) {
  Items positions;
  for (std::size_t position = 0; position < flags.size(); ++position) {
    if (flag_in(flags[position]) == true) positions.push_back(std::to_string(position));
  }
  return positions;
}

void read_lists(const LabelColumn& column, const Notify& notify) {
  Lists lists;
  for (const std::string* cell : column.cells) {
    if (!cell->empty() && !lists.contains(*cell)) lists[*cell] = items_of(*cell);
  }
  split_at_other_separators(lists, column, notify);
  std::erase_if(lists, [](const auto& list) {
    const Items& items = list.second;
    const bool hidden = items.size() > 1 && std::ranges::all_of(items, is_minus_one);
    return hidden || (!items.empty() && std::ranges::all_of(items, is_word_for_missing));
  });
  const bool flags = !lists.empty() && are_flags(lists, column);
  if (flags)
    notify(column.source + ": lists of 0 and 1 are flags, so each label is named by its place in them, from 0");
  for (std::string* cell : column.cells) {
    const auto list = lists.find(*cell);
    *cell = list == lists.end() ? "" : label_list(flags ? positions_of_ones(list->second) : list->second);
  }
}

}  // namespace

void read_label_column(const LabelColumn& column, const Notify& notify) {
  blank_missing_labels(column, notify);
  if (column.several) read_lists(column, notify);
}

}  // namespace imk::io

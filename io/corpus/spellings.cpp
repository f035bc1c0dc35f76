#include "io/corpus/spellings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/corpus/missing_labels.hpp"
#include "io/corpus/names.hpp"
#include "io/text/text.hpp"
#include "mpi/communicator/tables.hpp"

namespace imk::io {
namespace {

struct NameColumn {
  std::string Entry::*cells;
  const char* name;
};

// pandas writes 7 as 7.0 in a column that has a missing value.
std::string without_point(const std::string& text) {
  return text.ends_with(".0") && parse_number(text) ? text.substr(0, text.rfind('.')) : text;
}

// Whether "NA" is a value, as North America is among EU and APAC. It is, if most other values have no digits; but where
// NA outnumbers the other values, most of them must be codes in capitals.
bool is_na_a_name(mpi::Communicator& world, const Entries& entries, const NameColumn& column) {
  std::size_t others = 0, words = 0, codes = 0;
  for (const Entry& entry : entries) {
    const std::string& cell = entry.*column.cells;
    if (cell.empty() || is_word_for_missing(cell)) continue;
    ++others;
    words += cell.find_first_of(kDigits) == std::string::npos ? 1 : 0;
    codes += std::ranges::all_of(cell, [](char letter) { return letter >= 'A' && letter <= 'Z'; }) ? 1 : 0;
  }
  others = world.allreduce_sum(others);
  const bool outnumbers = world.allreduce_sum(std::ranges::count(entries, "NA", column.cells)) > others;
  return 2 * world.allreduce_sum(outnumbers ? codes : words) > others;
}

void blank_missing_values(mpi::Communicator& world, Entries& entries, const NameColumn& column, const Notify& notify) {
  const bool has_na = world.allreduce_or(std::ranges::count(entries, "NA", column.cells) > 0);
  const bool keeps_na = has_na && column.cells != &Entry::bag && is_na_a_name(world, entries, column);
  if (keeps_na) notify(fmt::format("'NA' is taken for a {} like the others; write N/A for none", column.name));
  for (Entry& entry : entries) {
    std::string& cell = entry.*column.cells;
    if (is_word_for_missing(cell) && !(keeps_na && cell == "NA")) cell.clear();
  }
}

// Cells that are the same in their `plain` form take the first of their spellings, in byte order.
void join_spellings(mpi::Communicator& world, Entries& entries, const NameColumn& column,
                    std::string (*plain)(const std::string&), const Notify& notify) {
  std::map<std::string, std::string> replacements;
  for (const Entry& entry : entries) replacements.try_emplace(entry.*column.cells);
  std::vector<mpi::Keyed<std::string>> spellings;
  std::vector<std::uint64_t> keys;
  spellings.reserve(replacements.size());
  for (const auto& [cell, replacement] : replacements) {
    spellings.push_back({keys.emplace_back(Key().with(plain(cell)).value()), cell});
  }
  const auto firsts = mpi::look_up(world, std::move(spellings), keys);
  std::set<std::string> joined;
  auto first = firsts.begin();
  for (auto& [cell, replacement] : replacements) {
    replacement = (first++)->value();
    if (replacement != cell) joined.insert(fmt::format("'{}' and '{}'", replacement, cell));
  }
  joined = mpi::set_union(world, std::move(joined));
  if (joined.empty()) return;
  for (Entry& entry : entries) entry.*column.cells = replacements.at(entry.*column.cells);
  notify(fmt::format("taken for one {}: {}", column.name, some_of({joined.begin(), joined.end()})));
}

}  // namespace

std::string plain_name(const std::string& name) {
  std::string plain = without_point(without_case(name));
  std::ranges::replace(plain, '_', '-');
  std::ranges::replace(plain, ' ', '-');
  const bool is_number = plain.size() > 1 && plain.find_first_not_of(kDigits) == std::string::npos;
  return is_number ? plain.substr(std::min(plain.find_first_not_of('0'), plain.size() - 1)) : plain;
}

void settle_spellings(mpi::Communicator& world, Entries& entries, const Notify& notify) {
  join_spellings(world, entries, {&Entry::label, "label"}, without_point, notify);
  for (const NameColumn& column :
       {NameColumn{&Entry::group, "group"}, {&Entry::bag, "bag"}, {&Entry::stratum, "value"}}) {
    blank_missing_values(world, entries, column, notify);
    join_spellings(world, entries, column, plain_name, notify);
  }
}

}  // namespace imk::io

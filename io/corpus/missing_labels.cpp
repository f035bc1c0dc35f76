#include "io/corpus/missing_labels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "io/text/text.hpp"
#include "mpi/communicator/tables.hpp"

namespace imk::io {

bool is_word_for_missing(const std::string& cell) {
  static constexpr std::array<std::string_view, 14> kWords{"NA",  "N/A", "n/a",  "#N/A", "<NA>", "#NA",  "NaN",
                                                           "nan", "NAN", "-nan", "null", "NULL", "Null", "\\N"};
  return std::ranges::count(kWords, cell) > 0;
}

bool is_minus_one(const std::string& cell) { return parse_number(cell) == -1 || cell == "\u22121"; }

void blank_hidden_sides(mpi::Communicator& world, Entries& entries, const Notify& notify) {
  using Side = std::pair<Split, std::int32_t>;
  std::set<Side> with_minus_one, with_others;
  for (const Entry& entry : entries) {
    if (!entry.label.empty())
      (is_minus_one(entry.label) ? with_minus_one : with_others).insert({entry.split, entry.fold});
  }
  with_minus_one = mpi::set_union(world, std::move(with_minus_one));
  if (with_minus_one.empty()) return;
  with_others = mpi::set_union(world, std::move(with_others));
  // If -1 occurs beside other labels on any side, it is a class, and one fold may well have no other class.
  const auto has_class = [&](const Side& side) { return with_others.contains(side); };
  if (with_minus_one.size() + with_others.size() < 2 || std::ranges::any_of(with_minus_one, has_class)) return;
  std::size_t count = 0;
  for (Entry& entry : entries) {
    if (!is_minus_one(entry.label)) continue;
    entry.label.clear();
    ++count;
  }
  count = world.allreduce_sum(count);
  notify(fmt::format("a whole side is labelled -1, which is taken for no label: {}", counted(count, "image")));
}

}  // namespace imk::io

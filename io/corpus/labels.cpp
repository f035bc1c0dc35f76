#include "io/corpus/labels.hpp"

#include <algorithm>
#include <unordered_map>

#include "io/error.hpp"
#include "io/text.hpp"

namespace imk::io {
namespace {

// Every name that a sheet might use for a path: each tail of it, with and without its extension.
std::vector<std::string_view> names_of(std::string_view path) {
  std::vector<std::string_view> names;
  const std::size_t dot = path.rfind('.');
  const bool has_extension = dot != std::string_view::npos && path.find('/', dot) == std::string_view::npos;
  std::size_t start = 0;
  do {
    names.push_back(path.substr(start));
    if (has_extension) names.push_back(path.substr(start, dot - start));
    start = path.find('/', start) + 1;
  } while (start != 0);
  return names;
}

}  // namespace

void join_labels(Entries& entries, const Path& file, const SheetColumns& columns, const Notify& notify) {
  const Entries rows = read_sheet(file, columns, true, notify);
  std::unordered_multimap<std::string_view, std::size_t> by_name;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    for (const auto name : names_of(entries[i].path)) by_name.emplace(name, i);
    entries[i].label.clear();
  }
  std::vector<std::string> unmatched;
  for (const Entry& row : rows) {
    const std::string name = Path(with_slashes(row.path)).lexically_normal();
    const auto [first, last] = by_name.equal_range(name);
    if (first == last) {
      unmatched.push_back(row.path);
      continue;
    }
    auto match = std::find_if(first, last, [&](const auto& item) { return entries[item.second].path == name; });
    if (match == last && std::next(first) != last) {
      throw InputError("{}: '{}' matches both {} and {}; write more of its path", file.string(), row.path,
                       entries[first->second].path, entries[std::next(first)->second].path);
    }
    Entry& entry = entries[(match == last ? first : match)->second];
    if (!entry.label.empty() && entry.label != row.label) {
      throw InputError("{}: '{}' is labelled both '{}' and '{}'; keep one row", file.string(), row.path, entry.label,
                       row.label);
    }
    entry.label = row.label;
    entry.group = row.group;
    if (row.fold >= 0 || row.split != Split::kNone) std::tie(entry.fold, entry.split) = std::tie(row.fold, row.split);
  }
  if (!unmatched.empty()) {
    notify(fmt::format("{}: {} unmatched rows name no image: {}", file.string(), unmatched.size(), some_of(unmatched)));
  }
}

}  // namespace imk::io

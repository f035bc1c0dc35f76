#include "io/corpus/labels.hpp"

#include <algorithm>
#include <unordered_map>

#include "io/corpus/names.hpp"
#include "io/error.hpp"
#include "io/text.hpp"

namespace imk::io {
namespace {

// "a/b/c", "b/c" and "c".
std::vector<std::string_view> tails_of(std::string_view path) {
  std::vector<std::string_view> tails{path};
  for (std::size_t slash = path.find('/'); slash != std::string_view::npos; slash = path.find('/', slash + 1)) {
    tails.push_back(path.substr(slash + 1));
  }
  return tails;
}

// How many folders two paths share, counted from their files upward.
std::size_t shared_folders(Path a, Path b) {
  std::size_t count = 0;
  for (a = a.parent_path(), b = b.parent_path(); a.has_filename() && a.filename() == b.filename(); ++count) {
    a = a.parent_path();
    b = b.parent_path();
  }
  return count;
}

struct Match {
  std::size_t entry = 0;
  // Of several rows that are longer than an entry's path, the one that fits its place on disk best is its own.
  std::size_t fit = SIZE_MAX;
};

// Finds entries by any tail of their paths, with or without the extension.
class Finder {
 public:
  Finder(std::span<const Entry> entries, const Path& sheet, const std::string& folder)
      : entries_(entries), sheet_(sheet) {
    paths_.reserve(entries.size());
    for (const Entry& entry : entries) paths_.push_back(composed(entry.path.substr(folder.size())));
    for (std::size_t i = 0; i < paths_.size(); ++i) {
      for (const std::string_view tail : tails_of(paths_[i])) {
        by_name_.emplace(tail, i);
        if (without_extension(tail) != tail) by_name_.emplace(without_extension(tail), i);
      }
    }
  }

  [[nodiscard]] std::optional<Match> find(const std::string& written) const {
    const std::string name = composed(Path(with_slashes(written)).lexically_normal());
    const auto any = [](std::size_t /*entry*/) { return true; };
    if (const auto entry = only(name, written, any)) return Match{*entry};
    for (const std::string_view tail : tails_of(name)) {
      const auto entry = only(tail, written, [&](std::size_t i) { return is_whole_path(tail, i); });
      if (entry) return Match{*entry, shared_folders(name, composed(entries_[*entry].file))};
    }
    return std::nullopt;
  }

 private:
  // Whether nothing but an archive stands before this tail in the entry's path.
  [[nodiscard]] bool is_whole_path(std::string_view tail, std::size_t entry) const {
    const std::string_view path = paths_[entry], named = path.ends_with(tail) ? path : without_extension(path);
    return named.size() == tail.size() || is_archive_name(named.substr(0, named.size() - tail.size() - 1));
  }

  template <class Allowed>
  [[nodiscard]] std::optional<std::size_t> only(std::string_view name, const std::string& written,
                                                const Allowed& allowed) const {
    std::vector<std::size_t> found;
    for (auto [item, end] = by_name_.equal_range(name); item != end; ++item) {
      if (paths_[item->second] == name) return item->second;
      if (allowed(item->second)) found.push_back(item->second);
    }
    if (found.size() < 2) return found.empty() ? std::nullopt : std::optional(found[0]);
    throw InputError("{}: '{}' matches both {} and {}; write more of its path", sheet_.string(), written,
                     entries_[found[0]].path, entries_[found[1]].path);
  }

  std::span<const Entry> entries_;
  const Path& sheet_;
  std::vector<std::string> paths_;
  std::unordered_multimap<std::string_view, std::size_t> by_name_;
};

}  // namespace

void join_labels(std::span<Entry> entries, const Entries& rows, const Path& sheet, const std::string& folder,
                 const std::string& no_label, const Notify& notify) {
  const Finder finder(entries, sheet, folder);
  std::vector<std::optional<Match>> matches;
  std::vector<std::size_t> best_fits(entries.size());
  for (const Entry& row : rows) {
    if (const auto& match = matches.emplace_back(finder.find(row.path))) {
      best_fits[match->entry] = std::max(best_fits[match->entry], match->fit);
    }
  }

  for (Entry& entry : entries) entry.label = no_label;
  std::vector<std::string> unmatched;
  for (std::size_t r = 0; r < rows.size(); ++r) {
    const Entry& row = rows[r];
    if (!matches[r] || matches[r]->fit < best_fits[matches[r]->entry]) {
      unmatched.push_back(row.path);
      continue;
    }
    Entry& entry = entries[matches[r]->entry];
    if (entry.label != no_label && entry.label != row.label) {
      throw InputError(
          "{}: '{}' is labelled both '{}' and '{}'; keep one row, or write both with one path and use --multi-label",
          sheet.string(), row.path, entry.label, row.label);
    }
    entry.label = row.label.empty() ? no_label : row.label;
    entry.group = row.group;
    if (row.fold >= 0 || row.split != Split::kNone) std::tie(entry.fold, entry.split) = std::tie(row.fold, row.split);
  }
  if (!unmatched.empty()) {
    notify(
        fmt::format("{}: {} unmatched rows name no image: {}", sheet.string(), unmatched.size(), some_of(unmatched)));
  }
}

void apply_metadata(Entries& entries, std::vector<MetadataFile> files, const SheetColumns& columns,
                    const Notify& notify) {
  const auto folder_of = [](const MetadataFile& file) { return file.path.substr(0, file.path.rfind('/') + 1); };
  // A deeper one has the last word.
  std::stable_sort(files.begin(), files.end(),
                   [&](const auto& a, const auto& b) { return folder_of(a) < folder_of(b); });
  for (const MetadataFile& file : files) {
    const auto rows = read_metadata(file.name, file.bytes, columns, notify);
    if (!rows) continue;
    const std::string folder = folder_of(file);
    const auto first =
        std::partition_point(entries.begin(), entries.end(), [&](const Entry& entry) { return entry.path < folder; });
    const auto last =
        std::partition_point(first, entries.end(), [&](const Entry& entry) { return entry.path.starts_with(folder); });
    join_labels({first, last}, *rows, file.name, folder, kLeftUnlabelled, notify);
  }
}

}  // namespace imk::io

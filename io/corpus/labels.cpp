#include "io/corpus/labels.hpp"

#include <algorithm>
#include <unordered_map>

#include "io/corpus/missing_labels.hpp"
#include "io/corpus/names.hpp"
#include "io/corpus/prefix_rows.hpp"
#include "io/error.hpp"
#include "io/text/examples.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace {

// How many folders two paths share, counted from their files upward.
std::size_t shared_folders(Path a, Path b) {
  std::size_t count = 0;
  for (a = a.parent_path(), b = b.parent_path(); a.has_filename() && a.filename() == b.filename(); ++count) {
    a = a.parent_path();
    b = b.parent_path();
  }
  return count;
}

std::string normal_path(const std::string& written) { return Path(comparable_path(written)).lexically_normal(); }

using Positions = std::vector<std::size_t>;

// If several rows match one entry, the row with the greatest MatchQuality is taken.
struct MatchQuality {
  bool as_written = false;         // the row's extension did not have to be dropped
  std::size_t shared_folders = 0;  // with the entry's path on disk; SIZE_MAX if the row is a tail of the entry's path

  auto operator<=>(const MatchQuality&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct Match {
  Positions entries;  // several only if they bear the very same name in one file, as descriptor sets can
  MatchQuality fit;
};

// Finds entries by any tail of their paths, with their extension, another, or none.
class EntryFinder {
 public:
  EntryFinder(std::span<const Entry> entries, const Path& sheet, const std::string& folder)
      : entries_(entries), sheet_(sheet) {
    paths_.reserve(entries.size());
    for (const Entry& entry : entries) paths_.push_back(comparable_path(entry.path.substr(folder.size())));
    for (std::size_t i = 0; i < paths_.size(); ++i) {
      for (const std::string_view tail : tails_of(paths_[i])) {
        by_name_.emplace(tail, i);
        if (without_extension(tail) != tail) by_name_.emplace(without_extension(tail), i);
      }
    }
  }

  // The entries that a row's path names; possibly none.
  [[nodiscard]] Match find(const std::string& written) const {
    const std::string name = normal_path(written);
    Match match = find_name(name, written, /*as_written=*/true);
    const std::string_view stem = without_picture_extension(name);
    if (!match.entries.empty() || stem == name) return match;
    match = find_name(stem, written, /*as_written=*/false);
    const bool is_a_preview = is_set_name(name) && !match.entries.empty() && is_image_name(paths_[match.entries[0]]);
    return is_a_preview ? Match() : match;
  }

 private:
  [[nodiscard]] Match find_name(std::string_view name, const std::string& written, bool as_written) const {
    const auto any = [](std::size_t /*entry*/) { return true; };
    if (Positions found = unambiguous(name, written, any); !found.empty()) return {found, {as_written, SIZE_MAX}};
    for (const std::string_view tail : tails_of(name)) {
      const Positions found = unambiguous(tail, written, [&](std::size_t i) { return is_whole_path(tail, i); });
      if (!found.empty()) return {found, {as_written, shared_folders(name, composed(entries_[found[0]].file))}};
    }
    return {};
  }

  // Whether nothing but an archive stands before this tail in the entry's path.
  [[nodiscard]] bool is_whole_path(std::string_view tail, std::size_t entry) const {
    const std::string_view path = paths_[entry], named = path.ends_with(tail) ? path : without_extension(path);
    return named.size() == tail.size() || is_archive_name(named.substr(0, named.size() - tail.size() - 1));
  }

  // The `allowed` entries that go by `name`, or the entries whose whole path it is. Throws InputError if they differ.
  template <class Allowed>
  [[nodiscard]] Positions unambiguous(std::string_view name, const std::string& written, const Allowed& allowed) const {
    Positions whole, found;
    for (auto [item, end] = by_name_.equal_range(name); item != end; ++item) {
      if (paths_[item->second] == name) whole.push_back(item->second);
      if (allowed(item->second)) found.push_back(item->second);
    }
    if (!whole.empty()) found = whole;
    for (const std::size_t other : found) {
      const Entry &a = entries_[found[0]], &b = entries_[other];
      if (a.path == b.path && a.file == b.file) continue;
      if (a.path != b.path) {
        throw InputError("{}: '{}' matches both {} and {}; write more of its path", sheet_.string(), written, a.path,
                         b.path);
      }
      throw InputError("{}: '{}' matches both {} and {}; put the labels into the manifests that list those",
                       sheet_.string(), written, a.file, b.file);
    }
    return found;
  }

  std::span<const Entry> entries_;
  const Path& sheet_;
  std::vector<std::string> paths_;
  std::unordered_multimap<std::string_view, std::size_t> by_name_;
};

void take_label(const Entry& row, const Match& match, const Path& file, const std::string& no_label, Entry& entry) {
  if (entry.label != no_label && entry.label != row.label) {
    throw InputError("{}: '{}' is labelled both '{}' and '{}'; {}", file.string(), row.path, entry.label, row.label,
                     match.entries.size() > 1 ? "several inputs have that name, so give each its own"
                                              : "keep one row, or write both with one path and use --multi-label");
  }
  entry.label = row.label.empty() ? no_label : row.label;
}

// A word for a missing value, such as NA, does not replace what the corpus itself says.
bool replaces(const std::string& cell, const std::string& present) {
  return !cell.empty() && (present.empty() || !is_word_for_missing(cell));
}

void take_other_cells(const Entry& row, const Sheet& sheet, Entry& entry) {
  if (replaces(row.group, entry.group) && (sheet.has_own_groups || entry.group.empty())) entry.group = row.group;
  if (replaces(row.bag, entry.bag)) std::tie(entry.bag, entry.line) = std::tie(row.bag, row.line);
  if (replaces(row.stratum, entry.stratum)) entry.stratum = row.stratum;
  if (row.fold >= 0 || row.split != Split::kNone) std::tie(entry.fold, entry.split) = std::tie(row.fold, row.split);
}

// Applies prefix rows to the entries that have no row to themselves. The files of one prefix row, such as a slide or a
// patient, also become one group, unless there are fewer than two such rows for each class.
void take_prefix_rows(const PrefixRows& prefix_rows, const Sheet& sheet, const Path& file, std::span<Entry> entries,
                      const Notify& notify) {
  if (prefix_rows.by_number.empty()) return;
  std::set<std::string> labels;
  for (const auto& [number, row] : prefix_rows.by_number) labels.insert(row.label);
  const bool are_groups = prefix_rows.by_number.size() >= 2 * labels.size();
  notify(fmt::format("{}: {} name a folder or begin names, such as '{}'{}", file.string(),
                     counted(prefix_rows.by_number.size(), "row"), prefix_rows.by_number.begin()->second.path,
                     are_groups ? "; the files of each stay in one fold" : ""));
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const std::optional<std::size_t>& number = prefix_rows.of_entries[i];
    if (!number) continue;
    const Entry& row = prefix_rows.by_number.at(*number);
    Entry& entry = entries[i];
    if (!entry.has_row && !row.label.empty()) entry.label = row.label;
    if (!entry.has_row) take_other_cells(row, sheet, entry);
    if (entry.group.empty()) entry.group = row.group.empty() && are_groups ? row.path : row.group;
  }
}

// Whether one path is the other, or a tail of it.
bool share_a_tail(const std::string& first, const std::string& second) {
  return ("/" + first).ends_with("/" + second) || ("/" + second).ends_with("/" + first);
}

// `sheet` must hold all rows that could name one of `entries`. Applies them, and returns the rows that name none.
Entries join_rows(std::span<Entry> entries, const Sheet& sheet, const Path& file, const std::string& folder,
                  const std::string& no_label) {
  const EntryFinder finder(entries, file, folder);
  std::vector<Match> matches;
  std::vector<MatchQuality> best_fits(entries.size());
  for (const Entry& row : sheet.rows) {
    const Match& match = matches.emplace_back(finder.find(row.path));
    for (const std::size_t entry : match.entries) best_fits[entry] = std::max(best_fits[entry], match.fit);
  }

  Entries unmatched;
  for (std::size_t r = 0; r < sheet.rows.size(); ++r) {
    const Entry& row = sheet.rows[r];
    const Match& match = matches[r];
    if (match.entries.empty() || match.fit < best_fits[match.entries[0]]) {
      unmatched.push_back(row);
      continue;
    }
    for (const std::size_t position : match.entries) {
      Entry& entry = entries[position];
      if (sheet.has_labels) take_label(row, match, file, no_label, entry);
      take_other_cells(row, sheet, entry);
      entry.has_row = true;
      entry.is_named = entry.is_named || file_name(with_slashes(row.path)) == file_name(entry.path);
    }
  }
  return unmatched;
}

// Collective. The entries that a row could name. A sheet may have a few rows for millions of entries.
Positions with_name_of_a_row(mpi::Communicator& world, std::span<const Entry> entries, const Entries& rows) {
  std::vector<mpi::Keyed<bool>> of_rows;
  for (const Entry& row : rows) of_rows.push_back({hash_of_name(row.path), true});
  std::vector<std::uint64_t> of_entries;
  for (const Entry& entry : entries) of_entries.push_back(hash_of_name(entry.path));
  const auto found = mpi::look_up(world, std::move(of_rows), of_entries);
  Positions positions;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found[i]) positions.push_back(i);
  }
  return positions;
}

struct FileMark {
  std::string path;
  bool is_named = false;

  static auto fields(auto& self) { return std::tie(self.path, self.is_named); }
};

}  // namespace

std::uint64_t hash_of_name(const std::string& path) {
  const std::string name = Path(normal_path(path)).filename();
  return Key().with(std::string_view(name).substr(0, name.find('.'))).value();
}

std::vector<std::string> scatter_named_files(mpi::Communicator& world, const std::vector<Sheet>& sheets) {
  std::vector<std::string> paths;
  for (const Sheet& sheet : sheets) {
    for (const Entry& row : sheet.rows) {
      if (is_image_name(row.path) || is_set_name(row.path)) paths.push_back(normal_path(row.path));
    }
  }
  return world.alltoall(std::move(paths), [&](const std::string& path) { return hash_of_name(path) % world.size(); });
}

void mark_named_files(mpi::Communicator& world, const std::vector<std::string>& named_files, Entries& files) {
  if (!world.allreduce_or(!named_files.empty())) return;
  std::vector<FileMark> marks;
  for (const Entry& file : files) marks.push_back({comparable_path(file.path), file.is_named});
  const auto rank_for_name = [&](const FileMark& mark) { return hash_of_name(mark.path) % world.size(); };
  world.alltoall_and_back(marks, rank_for_name, [&](std::vector<FileMark>& arrived) {
    std::unordered_multimap<std::string_view, FileMark*> by_name;
    for (FileMark& mark : arrived) by_name.emplace(file_name(mark.path), &mark);
    for (const std::string& path : named_files) {
      std::vector<FileMark*> named;
      for (auto [item, end] = by_name.equal_range(file_name(path)); item != end; ++item) {
        if (share_a_tail(path, item->second->path)) named.push_back(item->second);
      }
      if (named.size() == 1) named[0]->is_named = true;
    }
  });
  for (std::size_t i = 0; i < files.size(); ++i) files[i].is_named = marks[i].is_named;
}

Entries join_labels(mpi::Communicator& world, std::span<Entry> entries, Sheet sheet, const Path& file,
                    const std::string& folder, const std::string& no_label, const Notify& notify) {
  const auto rank_for_name = [&](const Entry& entry) { return hash_of_name(entry.path) % world.size(); };
  world.broadcast(sheet.has_labels, sheet.has_own_groups, sheet.column_of_patients);
  const std::size_t rows = number_entries(world, sheet.rows);
  sheet.rows = world.alltoall(std::move(sheet.rows), rank_for_name);
  for (Entry& entry : entries) {
    entry.has_row = false;
    if (!sheet.has_labels) continue;
    entry.label = no_label;
    entry.label_from_sidecar = false;
  }
  const Positions candidates = with_name_of_a_row(world, entries, sheet.rows);
  Entries local, unmatched;
  local.reserve(candidates.size());
  for (const std::size_t i : candidates) local.push_back(std::move(entries[i]));
  world.alltoall_and_back(local, rank_for_name,
                          [&](Entries& named) { unmatched = join_rows(named, sheet, file, folder, no_label); });
  for (std::size_t k = 0; k < local.size(); ++k) entries[candidates[k]] = std::move(local[k]);
  const std::size_t rows_of_files = sheet.column_of_patients.empty() ? rows - world.allreduce_sum(unmatched.size()) : 0;
  const PrefixRows prefix_rows = find_prefix_rows(world, entries, folder, unmatched, rows_of_files, file);
  take_prefix_rows(prefix_rows, sheet, file, entries, notify);
  std::erase_if(unmatched, [&](const Entry& row) { return prefix_rows.by_number.contains(row.number); });
  Examples names;
  for (const Entry& row : unmatched) names.add(row.number, row.path);
  names.allgather(world);
  if (names.count() > 0) {
    notify(fmt::format("{}: {} unmatched rows name no image: {}", file.string(), names.count(), names.text()));
  }
  return unmatched;
}

Entries apply_metadata(mpi::Communicator& world, Entries& entries, std::vector<MetadataFile> files,
                       const SheetColumns& columns, SheetUse use, const Notify& notify) {
  const auto folder_of = [](const MetadataFile& file) { return file.path.substr(0, file.path.rfind('/') + 1); };
  // A deeper file is applied later, and so wins.
  std::ranges::stable_sort(files, {}, folder_of);
  Entries unmatched;
  for (const MetadataFile& file : files) {
    auto rows = world.is_root() ? read_metadata(file.name, file.bytes, columns, use, notify) : std::nullopt;
    if (!world.allreduce_or(rows.has_value())) continue;
    const std::string folder = folder_of(file);
    const auto first =
        std::partition_point(entries.begin(), entries.end(), [&](const Entry& entry) { return entry.path < folder; });
    const auto last =
        std::partition_point(first, entries.end(), [&](const Entry& entry) { return entry.path.starts_with(folder); });
    std::ranges::move(join_labels(world, {first, last}, std::move(rows).value_or(Sheet()), file.name, folder,
                                  kLeftUnlabelled, notify),
                      std::back_inserter(unmatched));
  }
  return unmatched;
}

}  // namespace imk::io

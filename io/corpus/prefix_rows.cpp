#include "io/corpus/prefix_rows.hpp"

#include <algorithm>

#include "io/corpus/names.hpp"
#include "io/corpus/sheet.hpp"
#include "io/corpus/spellings.hpp"
#include "io/error.hpp"
#include "io/text/text.hpp"
#include "mpi/communicator/tables.hpp"

namespace imk::io {
namespace {

// How a row matches: its path is a tail of a folder's path; its path begins the name of a file or folder; a tail of its
// path is a folder's whole path; or its path is the name of a bag.
enum class MatchKind : std::uint8_t { kTailOfFolder, kStartOfName, kWholeFolder, kBag };

std::uint64_t key_of_bag(const std::string& name) { return Key().with(MatchKind::kBag, plain_name(name)).value(); }

// SLIDE.svs, SLIDE.tar and SLIDE are one folder.
std::uint64_t key_of(MatchKind kind, std::string_view name) {
  return Key().with(kind, is_archive_name(name) ? without_extension(name) : without_picture_extension(name)).value();
}

// The keys under which a row could match `path`, from the most specific to the least. A name prefix ends before a
// separator, so that P1 does not match P10.
std::vector<std::uint64_t> keys_of_path(std::string_view path) {
  std::vector<std::uint64_t> keys;
  for (bool is_folder = false;; is_folder = true) {
    if (is_folder) {
      for (const std::string_view tail : tails_of(path)) {
        keys.push_back(key_of(MatchKind::kTailOfFolder, tail));
        const bool is_whole = tail == path || is_archive_name(path.substr(0, path.size() - tail.size() - 1));
        if (is_whole) keys.push_back(key_of(MatchKind::kWholeFolder, tail));
      }
    }
    std::string_view start = is_folder ? file_name(path) : without_extension(file_name(path));
    for (std::size_t end = 0; (end = start.find_last_of("-_. ")) != std::string_view::npos;) {
      start = start.substr(0, end);
      keys.push_back(key_of(MatchKind::kStartOfName, start));
    }
    if (path.find('/') == std::string_view::npos) return keys;
    path = path.substr(0, path.rfind('/'));
  }
}

// One of the keys under which a row may match.
struct RowKey {
  std::uint64_t key = 0;
  std::size_t row = 0;
  std::string label;

  static auto fields(auto& self) { return std::tie(self.key, self.row, self.label); }
};

std::vector<RowKey> keys_of_rows(const Entries& rows, bool only_plain_folders) {
  std::vector<RowKey> row_keys;
  for (const Entry& row : rows) {
    row_keys.push_back({key_of_bag(row.path), row.number, row.label});
    const std::string name = composed((Path(with_slashes(row.path)) / "").lexically_normal().parent_path());
    if (only_plain_folders && parse_number(std::string(without_picture_extension(file_name(name))))) continue;
    const auto add = [&](MatchKind kind, std::string_view part) {
      row_keys.push_back({key_of(kind, part), row.number, row.label});
    };
    add(MatchKind::kTailOfFolder, name);
    if (!only_plain_folders) add(MatchKind::kStartOfName, name);
    for (const std::string_view tail : tails_of(name)) add(MatchKind::kWholeFolder, tail);
  }
  return row_keys;
}

// The row that holds a key, and a row with the same key but another label. Without such a conflict, both are equal.
struct RowsOfKey {
  std::size_t row = 0, conflicting = 0;

  auto operator<=>(const RowsOfKey&) const = default;  // NOLINT(modernize-use-nullptr)
};

std::vector<mpi::Keyed<RowsOfKey>> table_of(mpi::Communicator& world, std::vector<RowKey> row_keys) {
  row_keys = world.alltoall(std::move(row_keys), [&](const RowKey& row_key) { return row_key.key % world.size(); });
  std::ranges::sort(row_keys, {},
                    [](const RowKey& row_key) { return std::tuple(row_key.key, row_key.label.empty(), row_key.row); });
  std::vector<mpi::Keyed<RowsOfKey>> table;
  for (const RowKey* first = nullptr; const RowKey& row_key : row_keys) {
    if (first == nullptr || row_key.key != first->key) {
      first = &row_key;
      table.push_back({row_key.key, {.row = row_key.row, .conflicting = row_key.row}});
    }
    if (!row_key.label.empty() && row_key.label != first->label) table.back().value.conflicting = row_key.row;
  }
  return table;
}

// For each entry, the rows under its most specific key that has any.
std::vector<std::optional<RowsOfKey>> most_specific_rows(mpi::Communicator& world, std::span<const Entry> entries,
                                                         const std::string& folder, std::vector<RowKey> row_keys) {
  std::vector<std::uint64_t> keys;
  std::vector<std::size_t> entry_of_key;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (!entries[i].bag.empty()) keys.push_back(key_of_bag(entries[i].bag));
    std::ranges::copy(keys_of_path(composed(entries[i].path.substr(folder.size()))), std::back_inserter(keys));
    entry_of_key.resize(keys.size(), i);
  }
  std::vector<std::optional<RowsOfKey>> most_specific(entries.size());
  const auto found = mpi::look_up(world, table_of(world, std::move(row_keys)), keys);
  for (std::size_t k = 0; k < keys.size(); ++k) {
    if (!most_specific[entry_of_key[k]]) most_specific[entry_of_key[k]] = found[k];
  }
  return most_specific;
}

std::set<std::size_t> rows_among(mpi::Communicator& world, const std::vector<std::optional<RowsOfKey>>& matches) {
  std::set<std::size_t> rows;
  for (const auto& match : matches) {
    if (match) rows.insert({match->row, match->conflicting});
  }
  return mpi::set_union(world, std::move(rows));
}

}  // namespace

PrefixRows find_prefix_rows(mpi::Communicator& world, std::span<const Entry> entries, const std::string& folder,
                            const Entries& rows, std::size_t rows_of_files, const Path& sheet) {
  PrefixRows prefix_rows{.of_entries = std::vector<std::optional<std::size_t>>(entries.size())};
  if (!world.allreduce_or(!rows.empty())) return prefix_rows;
  auto matches = most_specific_rows(world, entries, folder, keys_of_rows(rows, /*only_plain_folders=*/false));
  std::set<std::size_t> numbers = rows_among(world, matches);
  if (!numbers.empty() && numbers.size() < rows_of_files) {
    matches = most_specific_rows(world, entries, folder, keys_of_rows(rows, /*only_plain_folders=*/true));
    numbers = rows_among(world, matches);
  }
  Entries used;
  std::ranges::copy_if(rows, std::back_inserter(used), [&](const Entry& row) { return numbers.contains(row.number); });
  for (Entry& row : world.allgather(std::move(used))) prefix_rows.by_number[row.number] = std::move(row);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const std::optional<RowsOfKey>& match = matches[i];
    if (!match) continue;
    prefix_rows.of_entries[i] = match->row;
    if (match->conflicting == match->row) continue;
    const Entry &row = prefix_rows.by_number.at(match->row),
                &conflicting = prefix_rows.by_number.at(match->conflicting);
    throw InputError("{}: lines {} and {} label {} both '{}' and '{}'; keep one, or name the files with --path-column",
                     sheet.string(), row.line, conflicting.line, entries[i].path, row.label, conflicting.label);
  }
  return prefix_rows;
}

}  // namespace imk::io

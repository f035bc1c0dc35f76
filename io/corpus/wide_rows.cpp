#include "io/corpus/wide_rows.hpp"

#include <algorithm>

#include "io/corpus/names.hpp"
#include "io/corpus/sheet.hpp"
#include "io/error.hpp"
#include "io/text/text.hpp"
#include "mpi/communicator/tables.hpp"

namespace imk::io {
namespace {

// A row's whole name is a tail of a folder's path, or begins a name; or a tail of the row's is a folder's whole path.
enum class Reach : std::uint8_t { kTailOfFolder, kStartOfName, kWholeFolder };

// SLIDE.svs, SLIDE.tar and SLIDE are one folder.
std::uint64_t key_of(Reach reach, std::string_view name) {
  return Key().with(reach, is_archive_name(name) ? without_extension(name) : without_picture_extension(name)).value();
}

// From the narrowest to the widest. A name's start ends before a separator, so that P1 does not begin P10.
std::vector<std::uint64_t> keys_around(std::string_view path) {
  std::vector<std::uint64_t> keys;
  for (bool is_folder = false;; is_folder = true) {
    if (is_folder) {
      for (const std::string_view tail : tails_of(path)) {
        keys.push_back(key_of(Reach::kTailOfFolder, tail));
        const bool is_whole = tail == path || is_archive_name(path.substr(0, path.size() - tail.size() - 1));
        if (is_whole) keys.push_back(key_of(Reach::kWholeFolder, tail));
      }
    }
    std::string_view start = is_folder ? file_name(path) : without_extension(file_name(path));
    for (std::size_t end = 0; (end = start.find_last_of("-_. ")) != std::string_view::npos;) {
      start = start.substr(0, end);
      keys.push_back(key_of(Reach::kStartOfName, start));
    }
    if (path.find('/') == std::string_view::npos) return keys;
    path = path.substr(0, path.rfind('/'));
  }
}

struct Claim {
  std::uint64_t key = 0;
  std::size_t row = 0;
  std::string label;

  static auto fields(auto& self) { return std::tie(self.key, self.row, self.label); }
};

std::vector<Claim> claims_of(const Entries& rows, bool only_plain_folders) {
  std::vector<Claim> claims;
  for (const Entry& row : rows) {
    const std::string name = composed((Path(with_slashes(row.path)) / "").lexically_normal().parent_path());
    if (only_plain_folders && parse_number(std::string(without_picture_extension(file_name(name))))) continue;
    const auto claim = [&](Reach reach, std::string_view part) {
      claims.push_back({key_of(reach, part), row.number, row.label});
    };
    claim(Reach::kTailOfFolder, name);
    if (!only_plain_folders) claim(Reach::kStartOfName, name);
    for (const std::string_view tail : tails_of(name)) claim(Reach::kWholeFolder, tail);
  }
  return claims;
}

// A row that claims a key, and another one that gives it another label, or else the same one again.
struct Claimants {
  std::size_t row = 0, rival = 0;

  auto operator<=>(const Claimants&) const = default;  // NOLINT(modernize-use-nullptr)
};

std::vector<mpi::Keyed<Claimants>> table_of(mpi::Communicator& world, std::vector<Claim> claims) {
  claims = world.alltoall(std::move(claims), [&](const Claim& claim) { return claim.key % world.size(); });
  std::ranges::sort(claims, {},
                    [](const Claim& claim) { return std::tuple(claim.key, claim.label.empty(), claim.row); });
  std::vector<mpi::Keyed<Claimants>> table;
  for (const Claim* first = nullptr; const Claim& claim : claims) {
    if (first == nullptr || claim.key != first->key) {
      first = &claim;
      table.push_back({claim.key, {.row = claim.row, .rival = claim.row}});
    }
    if (!claim.label.empty() && claim.label != first->label) table.back().value.rival = claim.row;
  }
  return table;
}

std::vector<std::optional<Claimants>> narrowest_claims(mpi::Communicator& world, std::span<const Entry> entries,
                                                       const std::string& folder, std::vector<Claim> claims) {
  std::vector<std::uint64_t> keys;
  std::vector<std::size_t> askers;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    std::ranges::copy(keys_around(composed(entries[i].path.substr(folder.size()))), std::back_inserter(keys));
    askers.resize(keys.size(), i);
  }
  std::vector<std::optional<Claimants>> narrowest(entries.size());
  for (auto asker = askers.begin(); const auto& found : mpi::look_up(world, table_of(world, std::move(claims)), keys)) {
    if (auto& own = narrowest[*asker++]; !own) own = found;
  }
  return narrowest;
}

std::set<std::size_t> rows_among(mpi::Communicator& world, const std::vector<std::optional<Claimants>>& claims) {
  std::set<std::size_t> rows;
  for (const auto& claim : claims) {
    if (claim) rows.insert({claim->row, claim->rival});
  }
  return mpi::set_union(world, std::move(rows));
}

}  // namespace

WideRows find_wide_rows(mpi::Communicator& world, std::span<const Entry> entries, const std::string& folder,
                        const Entries& rows, std::size_t rows_of_files, const Path& sheet) {
  WideRows wide{.of_entries = std::vector<std::optional<std::size_t>>(entries.size())};
  if (!world.allreduce_or(!rows.empty())) return wide;
  auto claims = narrowest_claims(world, entries, folder, claims_of(rows, /*only_plain_folders=*/false));
  std::set<std::size_t> numbers = rows_among(world, claims);
  if (!numbers.empty() && numbers.size() < rows_of_files) {
    claims = narrowest_claims(world, entries, folder, claims_of(rows, /*only_plain_folders=*/true));
    numbers = rows_among(world, claims);
  }
  Entries used;
  std::ranges::copy_if(rows, std::back_inserter(used), [&](const Entry& row) { return numbers.contains(row.number); });
  for (Entry& row : world.allgather(std::move(used))) wide.by_number[row.number] = std::move(row);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const std::optional<Claimants>& claim = claims[i];
    if (!claim) continue;
    wide.of_entries[i] = claim->row;
    if (claim->rival == claim->row) continue;
    const Entry &row = wide.by_number.at(claim->row), &rival = wide.by_number.at(claim->rival);
    throw InputError("{}: lines {} and {} label {} both '{}' and '{}'; keep one, or name the files with --path-column",
                     sheet.string(), row.line, rival.line, entries[i].path, row.label, rival.label);
  }
  return wide;
}

}  // namespace imk::io

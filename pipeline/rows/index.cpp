#include "pipeline/rows/index.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "io/corpus/entry_reader.hpp"
#include "io/error.hpp"
#include "io/image/decode.hpp"
#include "pipeline/rows/entry_groups.hpp"
#include "pipeline/rows/listing.hpp"
#include "pipeline/runtime/journal.hpp"

namespace imk {
namespace {

constexpr std::size_t kFilesPerTask = 64;

std::string source_digest(const std::vector<std::string>& corpus, const Options& options) {
  io::Key key = options.key(Stage::kIndex).with(options.limit == 0 ? 0 : options.seed);
  for (const auto& path : corpus) key = key.with(path);
  return key.hex();
}

std::uint64_t place_of(const io::Entry& entry) { return io::Key().with(entry.stamp, entry.offset, entry.size).value(); }

// The entries whose content the stored index does not know, in reading order.
Indices reuse_hashes(const io::RunDirectory& run, io::Entries& entries) {
  std::unordered_map<std::uint64_t, std::pair<std::uint64_t, bool>> known;
  if (const auto old = io::read_index(run.index())) {
    for (const io::Entry& entry : old->entries) known[place_of(entry)] = {entry.content, entry.deep};
  }
  Indices unknown;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    io::Entry& entry = entries[i];
    if (!entry.problem.empty() || entry.label.empty() || entry.content != 0) continue;
    if (const auto found = known.find(place_of(entry)); found != known.end()) {
      std::tie(entry.content, entry.deep) = found->second;
    }
    if (entry.content == 0) unknown.push_back(i);
  }
  io::sort_for_reading(entries, unknown);
  return unknown;
}

struct Hashed {
  std::uint64_t content = 0;
  bool deep = false;
  std::string problem;

  static auto fields(auto& self) { return std::tie(self.content, self.deep, self.problem); }
};

std::vector<Hashed> hashes_of(const io::Entries& entries) {
  io::EntryReader reader;
  std::vector<Hashed> results;
  for (const io::Entry& entry : entries) {
    try {
      const auto bytes = reader.read(entry);
      const bool is_image = entry.storage != io::Storage::kDescriptorRows;
      results.push_back({.content = io::hash_bytes(bytes), .deep = is_image && io::may_be_deep(bytes)});
    } catch (const io::BadImage& bad) {
      results.push_back({.problem = bad.what()});
    }
  }
  return results;
}

void hash_entries(Job& job, const io::RunDirectory& run, Journal& journal, io::Entries& entries) {
  const Indices unknown = job.world.is_root() ? reuse_hashes(run, entries) : Indices();
  const EntryGroups groups(job, entries, reading_groups(entries, unknown, kFilesPerTask));
  const auto hash_group = [&](std::size_t group) {
    const io::Entries own = groups[group];
    io::Key key = io::Key().with("hash and depth");
    for (const io::Entry& entry : own) key = key.with(place_of(entry));
    return journal.remember(key, [&] { return hashes_of(own); });
  };
  const auto hashed = map_tasks<std::vector<Hashed>>(job, groups.tasks("hashing"), hash_group, Receivers::kFirstRank);
  auto next = unknown.begin();
  for (const auto& results : hashed) {
    for (const Hashed& result : results) {
      io::Entry& entry = entries[*next++];
      std::tie(entry.content, entry.deep, entry.problem) = Hashed::fields(result);
    }
  }
}

io::Path journal_folder(const io::RunDirectory& run) { return run.checkpoints() / "index"; }

std::uint64_t digest_of(const io::Path& sheet) {
  io::Key key;
  io::read_in_pieces(sheet, [&](std::string_view piece) { key = key.with(piece); });
  return key.value();
}

bool has_changed_sheet(const io::StoredIndex& index) {
  for (std::size_t s = 0; s < index.sheets.size(); ++s) {
    const bool present = io::file_state(index.sheets[s]).problem.empty();
    if (present && digest_of(index.sheets[s]) != index.sheet_digests.at(s)) return true;
  }
  return false;
}

// An index before format 4 lists no sheets. Those are the named files, and the metadata of a folder or of its splits.
bool has_newer_sheet(const std::vector<std::string>& named, const io::Path& index) {
  namespace fs = std::filesystem;
  std::error_code absent;
  std::vector<io::Path> places(named.begin(), named.end());
  for (const std::string& path : named) {
    for (const fs::directory_entry& item : fs::directory_iterator(path, absent)) {
      if (item.is_directory(absent)) places.push_back(item);
    }
  }
  std::vector<io::Path> sheets(named.begin(), named.end());
  for (const io::Path& place : places) sheets.insert(sheets.end(), {place / "metadata.csv", place / "metadata.jsonl"});
  return std::ranges::any_of(sheets, [&](const io::Path& sheet) {
    return fs::is_regular_file(sheet, absent) && fs::last_write_time(sheet) > fs::last_write_time(index);
  });
}

// Labels also lie in archives, in descriptor files, and in the names of the folders that images are moved between.
bool may_be_relabelled(Job& job, const io::StoredIndex& index, const std::vector<std::string>& named,
                       const io::Path& index_file) {
  io::Entries files;
  for (const io::Entry& entry : index.entries) {
    const bool same_file = !files.empty() && files.back().file == entry.file;
    if (entry.problem.empty() && !same_file) files.push_back({.file = entry.file, .stamp = entry.stamp});
  }
  const io::Entries now = with_file_states(job, files);
  const bool touched = !std::ranges::equal(files, now, {}, &io::Entry::stamp, &io::Entry::stamp);
  const bool any_left = std::ranges::any_of(now, &std::string::empty, &io::Entry::problem);
  const auto exists = [](const std::string& path) { return std::filesystem::exists(path); };
  const bool newer_sheet = !index.lists_sheets && has_newer_sheet(named, index_file);
  return (touched || newer_sheet) && any_left && std::ranges::all_of(named, exists);
}

// The shards still hold an image whose file has gone since.
void stand_in_for_missing_files(const io::Entries& old, io::Entries& entries) {
  std::unordered_map<std::string_view, const io::Entry*> by_file;
  for (const io::Entry& entry : old) {
    if (entry.content != 0 && entry.offset == 0 && entry.storage == io::Storage::kPlain) by_file[entry.file] = &entry;
  }
  for (io::Entry& entry : entries) {
    const auto found = by_file.find(entry.file);
    if (entry.problem.empty() || found == by_file.end() || std::filesystem::exists(entry.file)) continue;
    const io::Entry& known = *found->second;
    entry.problem.clear();
    std::tie(entry.size, entry.stamp, entry.content, entry.deep) =
        std::tie(known.size, known.stamp, known.content, known.deep);
  }
}

// Whether an image of both, known by its bytes or by its place, has a label, group, fold or side that it had not.
bool is_relabelled(const io::Entries& old, const io::Entries& entries) {
  const auto names_of = [](const io::Entry& entry) {
    return std::array{entry.content, io::Key().with(entry.file, entry.offset).value()};
  };
  const auto said_of = [](const io::Entry& entry) {
    return io::Key().with(entry.label, entry.group, entry.fold, entry.split).value();
  };
  std::set<std::pair<std::uint64_t, std::uint64_t>> said;
  for (const io::Entry& entry : old) {
    for (const std::uint64_t name : names_of(entry)) said.emplace(name, said_of(entry));
  }
  return std::ranges::any_of(entries, [&](const io::Entry& entry) {
    return std::ranges::any_of(names_of(entry), [&](std::uint64_t name) {
      const auto first = said.lower_bound({name, 0});
      const bool known = name != 0 && first != said.end() && first->first == name;
      return known && !said.contains({name, said_of(entry)});
    });
  });
}

}  // namespace

Index list_index(Job& job, const std::vector<std::string>& corpus, const Options& options) {
  io::Corpus listed = list_inputs(job, corpus, options, /*needs_labels=*/true);
  io::StoredIndex table{.entries = std::move(listed.entries),
                        .source = source_digest(corpus, options),
                        .sheets = std::move(listed.sheets)};
  for (const std::string& sheet : table.sheets) table.sheet_digests.push_back(digest_of(sheet));
  return {std::move(table)};
}

Index reopen_index(Job& job, const io::RunDirectory& run, const std::vector<std::string>& corpus,
                   const Options& options) {
  const auto timer = job.time("index");
  io::StoredIndex stored =
      (job.world.is_root() ? io::read_index(run.index()) : std::nullopt).value_or(io::StoredIndex());
  if (!job.world.any(stored.source == source_digest(corpus, options))) return list_index(job, corpus, options);

  const bool changed_sheet = job.world.any(has_changed_sheet(stored));
  std::vector<std::string> named = io::expanded(corpus);
  if (!options.corpus.labels.empty()) named.push_back(options.corpus.labels);
  if (changed_sheet || job.world.any(may_be_relabelled(job, stored, named, run.index()))) {
    Index present = list_index(job, corpus, options);
    stand_in_for_missing_files(stored.entries, present.table.entries);
    Journal journal(job, journal_folder(run));
    if (!changed_sheet) hash_entries(job, run, journal, present.table.entries);
    journal.discard();
    if (changed_sheet || job.world.any(is_relabelled(stored.entries, present.table.entries))) {
      job.note("the labels have changed since the corpus was listed, so it is taken as it is now");
      return present;
    }
  }
  return {.table = std::move(stored), .listed = false};
}

void update_index(Job& job, const io::RunDirectory& run, io::StoredIndex& index) {
  const auto timer = job.time("index");
  Journal journal(job, journal_folder(run));
  hash_entries(job, run, journal, index.entries);
  if (job.world.is_root()) io::write_index(run.index(), index);
  journal.discard();
}

}  // namespace imk

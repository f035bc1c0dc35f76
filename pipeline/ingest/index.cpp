#include "pipeline/ingest/index.hpp"

#include <algorithm>

#include "io/corpus/entry_reader.hpp"
#include "io/corpus/set_listing.hpp"
#include "io/error.hpp"
#include "io/image/decode.hpp"
#include "io/text/examples.hpp"
#include "pipeline/ingest/listing.hpp"
#include "pipeline/ingest/reading_list.hpp"
#include "pipeline/runtime/journal.hpp"

namespace imk {
namespace {

constexpr std::size_t kFilesPerHashTask = 64;
constexpr double kBytesPerTask = 256 << 20;

std::string source_digest(const std::vector<std::string>& corpus, const Options& options) {
  io::Key key = options.key(Stage::kIndex).with(options.limit == 0 ? 0 : options.seed);
  for (const auto& path : corpus) key = key.with(path);
  return key.hex();
}

// A hash that identifies an entry's bytes without reading them, as long as the file is unchanged.
std::uint64_t fingerprint_of(const io::Entry& entry) {
  return io::Key().with(entry.stamp, entry.offset, entry.size).value();
}

Indices without_hashes(const io::Entries& entries, const Options& options) {
  return entries_where(entries, [&](const io::Entry& entry) { return options.reads(entry) && entry.content == 0; });
}

// Copies `content` and `deep` from an earlier index, for the files that have not changed since.
void reuse_hashes(const Job& job, const io::Entries& old, const Options& options, io::Entries& entries) {
  std::vector<mpi::Keyed<std::pair<std::uint64_t, bool>>> known;
  for (const io::Entry& entry : old) {
    if (entry.content != 0) known.push_back({fingerprint_of(entry), {entry.content, entry.deep}});
  }
  if (!job.world.allreduce_or(!known.empty())) return;
  const Indices wanted = without_hashes(entries, options);
  std::vector<std::uint64_t> places;
  for (const std::size_t i : wanted) places.push_back(fingerprint_of(entries[i]));
  const auto found = mpi::look_up(job.world, std::move(known), places);
  for (std::size_t k = 0; k < wanted.size(); ++k) {
    if (found[k]) std::tie(entries[wanted[k]].content, entries[wanted[k]].deep) = *found[k];
  }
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
      if (entry.is_set()) {
        results.push_back(
            {.content = reader.open_set(entry)->stream([](std::span<const float> /*values*/) { stop_if_asked(); })});
        continue;
      }
      const auto bytes = reader.read(entry);
      results.push_back({.content = io::hash_bytes(bytes), .deep = io::may_be_deep(bytes)});
    } catch (const io::BadImage& bad) {
      results.push_back({.problem = bad.what()});
    }
  }
  return results;
}

void hash_entries(Job& job, Journal& journal, const Options& options, io::Entries& entries) {
  const ReadingList list(job, entries, without_hashes(entries, options));
  const auto groups = list.groups("hashing", kFilesPerHashTask, kBytesPerTask);
  std::mutex mutex;
  std::vector<mpi::Keyed<Hashed>> results;  // by the entries' numbers
  run_tasks(job, groups.tasks, [&](std::size_t task) {
    const io::Entries batch = list.entries(groups.ranges[task]);
    io::Key key = io::Key().with("hash and depth");
    for (const io::Entry& entry : batch) key = key.with(fingerprint_of(entry));
    auto hashed = journal.remember(key, [&] { return hashes_of(batch); });
    const std::lock_guard lock(mutex);
    for (std::size_t i = 0; i < batch.size(); ++i) results.push_back({batch[i].number, std::move(hashed[i])});
  });
  const std::size_t total = job.world.allreduce_sum(entries.size());
  const auto owner = [&](const auto& result) { return job.world.owner(result.key, total); };
  io::Examples bad_sets;
  for (const auto& [number, hashed] : job.world.alltoall(std::move(results), owner)) {
    io::Entry& entry = entries[number - job.world.block(total).first];
    std::tie(entry.content, entry.deep, entry.problem) = Hashed::fields(hashed);
    if (entry.problem.empty() || !entry.is_set()) continue;
    const bool shares_its_file = entry.storage == io::Storage::kDescriptorRows;
    bad_sets.add(number, fmt::format("{}: {}{}", entry.own_name(), shares_its_file ? "set " + entry.path + ": " : "",
                                     entry.problem));
  }
  io::refuse_bad_sets(job.world, std::move(bad_sets));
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

// An index before format 4 lists no sheets. The sheets are then taken to be the `named` files, and the metadata files
// in the `named` folders and their subfolders.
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

// Whether a file has changed or moved while the corpus is still there. That can change labels, which also lie in
// archives, in descriptor files and in the names of folders.
bool may_be_relabelled(Job& job, const io::StoredIndex& index, const std::vector<std::string>& named,
                       const io::Path& index_file) {
  io::Entries files;
  for (const io::Entry& entry : index.entries) {
    const bool same_file = !files.empty() && files.back().file == entry.file;
    if (entry.problem.empty() && !same_file) files.push_back({.file = entry.file, .stamp = entry.stamp});
  }
  io::Entries now = files;
  io::stat_files(job.world, now);
  const bool touched =
      job.world.allreduce_or(!std::ranges::equal(files, now, {}, &io::Entry::stamp, &io::Entry::stamp));
  if (!job.world.allreduce_or(std::ranges::any_of(now, &std::string::empty, &io::Entry::problem))) return false;
  return job.world.broadcast_result([&] {
    const auto exists = [](const std::string& path) { return std::filesystem::exists(path); };
    const bool newer_sheet = !index.lists_sheets && has_newer_sheet(named, index_file);
    return (touched || newer_sheet) && std::ranges::all_of(named, exists);
  });
}

// Entries whose files have gone keep their values from the old index, since the shards still hold their descriptors.
void keep_missing_files(const Job& job, const io::Entries& old, io::Entries& entries) {
  const auto facts_of = [](auto& entry) {
    return std::tie(entry.size, entry.stamp, entry.content, entry.deep, entry.rows, entry.width);
  };
  using Facts = std::tuple<std::uint64_t, std::uint64_t, std::uint64_t, bool, std::uint64_t, std::uint32_t>;
  std::vector<mpi::Keyed<Facts>> known;
  for (const io::Entry& entry : old) {
    if (entry.content == 0 || entry.offset != 0 || entry.storage != io::Storage::kPlain) continue;
    known.push_back({io::Key().with(entry.file).value(), facts_of(entry)});
  }
  const Indices gone = entries_where(
      entries, [](const io::Entry& entry) { return !entry.problem.empty() && !std::filesystem::exists(entry.file); });
  std::vector<std::uint64_t> files;
  for (const std::size_t i : gone) files.push_back(io::Key().with(entries[i].file).value());
  const auto found = mpi::look_up(job.world, std::move(known), files);
  for (std::size_t k = 0; k < gone.size(); ++k) {
    if (!found[k]) continue;
    io::Entry& entry = entries[gone[k]];
    entry.problem.clear();
    facts_of(entry) = *found[k];
  }
}

// Whether an image in both lists has a new label, group, fold or split. Images match by content or by location.
bool is_relabelled(const Job& job, const io::Entries& old, const io::Entries& entries) {
  using Labelling = mpi::Keyed<std::uint64_t>;  // the hash of an image's labels, keyed by its content or its location
  const auto labellings_of = [&](const io::Entries& some) {
    std::vector<Labelling> labellings;
    for (const io::Entry& entry : some) {
      const std::uint64_t labels =
          io::Key().with(entry.label, entry.group, entry.stratum, entry.bag, entry.fold, entry.split).value();
      if (entry.content != 0) labellings.push_back({entry.content, labels});
      labellings.push_back({io::Key().with(entry.file, entry.offset).value(), labels});
    }
    return sorted_set(mpi::group_by_key(job.world, std::move(labellings)));
  };
  const std::vector<Labelling> before = labellings_of(old);
  return job.world.allreduce_or(std::ranges::any_of(labellings_of(entries), [&](const Labelling& now) {
    return std::ranges::binary_search(before, now.key, {}, &Labelling::key) && !std::ranges::binary_search(before, now);
  }));
}

// Collective. With --limit, most images of a sheet may rightly be absent.
void check_label_sheets(const Job& job, const Options& options, const io::Entries& inputs) {
  if (options.corpus.labels.empty() || options.limit > 0 || !options.with_unlabelled()) return;
  io::Entries labelled =
      pick(inputs, entries_where(inputs, [](const io::Entry& input) { return !input.label.empty(); }));
  labelled = examples_of(job, std::move(labelled), options);
  for (const std::string& sheet : options.corpus.labels) refuse_answers_for_other_images(job, sheet, labelled);
}

io::StoredIndex stored_index(const Job& job, const io::RunDirectory& run) {
  return io::read_index(job.world, run.index()).value_or(io::StoredIndex());
}

}  // namespace

Index list_index(Job& job, const std::vector<std::string>& corpus, const Options& options) {
  io::Corpus listed = list_inputs(job, corpus, options, /*needs_labels=*/true);
  io::StoredIndex table{.entries = std::move(listed.entries),
                        .source = source_digest(corpus, options),
                        .sheets = std::move(listed.sheets)};
  for (const std::string& sheet : table.sheets)
    table.sheet_digests.push_back(job.world.is_root() ? digest_of(sheet) : 0);
  return {std::move(table)};
}

Index reopen_index(Job& job, const io::RunDirectory& run, const std::vector<std::string>& corpus,
                   const Options& options) {
  const auto timer = job.time("index");
  io::StoredIndex stored = stored_index(job, run);
  if (stored.source != source_digest(corpus, options)) return list_index(job, corpus, options);
  const bool changed_sheet = job.world.broadcast_result([&] { return has_changed_sheet(stored); });
  std::vector<std::string> named = io::expanded(corpus);
  named.insert(named.end(), options.corpus.labels.begin(), options.corpus.labels.end());
  if (changed_sheet || may_be_relabelled(job, stored, named, run.index())) {
    Index present = list_index(job, corpus, options);
    keep_missing_files(job, stored.entries, present.table.entries);
    reuse_hashes(job, stored.entries, options, present.table.entries);
    Journal journal(job, journal_folder(run));
    if (!changed_sheet) hash_entries(job, journal, options, present.table.entries);
    journal.discard();
    if (changed_sheet || is_relabelled(job, stored.entries, present.table.entries)) {
      job.note("the labels have changed since the corpus was listed, so it is taken as it is now");
      return present;
    }
  }
  return {.table = std::move(stored), .listed = false};
}

void update_index(Job& job, const io::RunDirectory& run, const Options& options, io::StoredIndex& index) {
  const auto timer = job.time("index");
  Journal journal(job, journal_folder(run));
  reuse_hashes(job, stored_index(job, run).entries, options, index.entries);
  hash_entries(job, journal, options, index.entries);
  check_label_sheets(job, options, index.entries);
  io::write_index(job.world, run.index(), index);
  journal.discard();
}

}  // namespace imk

#include "pipeline/stages/data/index.hpp"

#include <unordered_map>

#include "io/corpus/entry_reader.hpp"
#include "io/error.hpp"
#include "io/index_file.hpp"
#include "pipeline/runtime/journal.hpp"
#include "pipeline/stages/data/entry_groups.hpp"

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
  std::unordered_map<std::uint64_t, std::uint64_t> known;
  if (const auto old = io::read_index(run.index())) {
    for (const io::Entry& entry : old->entries) known[place_of(entry)] = entry.content;
  }
  Indices unknown;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (!entries[i].problem.empty() || entries[i].label.empty()) continue;
    if (const auto found = known.find(place_of(entries[i])); found != known.end()) entries[i].content = found->second;
    if (entries[i].content == 0) unknown.push_back(i);
  }
  io::sort_for_reading(entries, unknown);
  return unknown;
}

struct Hashed {
  std::uint64_t content = 0;
  std::string problem;

  static auto fields(auto& self) { return std::tie(self.content, self.problem); }
};

std::vector<Hashed> hashes_of(const io::Entries& entries) {
  io::EntryReader reader;
  std::vector<Hashed> results;
  for (const io::Entry& entry : entries) {
    try {
      results.push_back({io::hash_bytes(reader.read(entry))});
    } catch (const io::BadImage& bad) {
      results.push_back({0, bad.what()});
    }
  }
  return results;
}

void hash_entries(Job& job, Journal& journal, io::Entries& entries, const Indices& unknown) {
  const EntryGroups groups(job, entries, reading_groups(entries, unknown, kFilesPerTask));
  const auto hash_group = [&](std::size_t group) {
    const io::Entries own = groups[group];
    io::Key key;
    for (const io::Entry& entry : own) key = key.with(place_of(entry));
    return journal.remember(key, [&] { return hashes_of(own); });
  };
  const auto hashed = map_tasks<std::vector<Hashed>>(job, groups.tasks("hashing"), hash_group, Receivers::kFirstRank);
  auto next = unknown.begin();
  for (const auto& results : hashed) {
    for (const Hashed& result : results) {
      io::Entry& entry = entries[*next++];
      std::tie(entry.content, entry.problem) = Hashed::fields(result);
    }
  }
}

}  // namespace

void update_index(Job& job, const io::RunDirectory& run, const std::vector<std::string>& corpus, const Options& options,
                  io::Entries& entries) {
  const auto timer = job.time("index");
  Journal journal(job, run.checkpoints() / "index");
  hash_entries(job, journal, entries, job.world.is_root() ? reuse_hashes(run, entries) : Indices());
  if (job.world.is_root()) io::write_index(run.index(), entries, source_digest(corpus, options));
  journal.discard();
}

std::optional<io::Entries> stored_index(Job& job, const io::RunDirectory& run, const std::vector<std::string>& corpus,
                                        const Options& options) {
  const auto timer = job.time("index");
  auto index = job.world.is_root() ? io::read_index(run.index()) : std::nullopt;
  if (!job.world.any(index && index->source == source_digest(corpus, options))) return std::nullopt;
  return index ? std::move(index->entries) : io::Entries();
}

}  // namespace imk

#include "pipeline/stages/data/index.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "io/error.hpp"
#include "io/index_file.hpp"
#include "mpi/partition.hpp"
#include "pipeline/evaluation/folds.hpp"
#include "pipeline/stages/runtime/journal.hpp"
#include "pipeline/stages/runtime/tasks.hpp"

namespace imk {
namespace {

constexpr std::size_t kFilesPerTask = 256;

std::string source_digest(const std::vector<std::string>& corpus, const Options& options) {
  io::Key key = options.key(Stage::kIndex).with(options.limit == 0 ? 0 : options.seed);
  for (const auto& path : corpus) key = key.with(path);
  return key.hex();
}

// Drawn by file name, so that no image outside the subset has to be read.
io::Entries limited(io::Entries entries, const Options& options) {
  std::erase_if(entries, [](const io::Entry& entry) { return entry.label.empty(); });
  std::map<std::tuple<std::string, io::Split, int>, int> numbers;
  std::vector<int> strata;
  std::vector<std::uint64_t> keys;
  for (const io::Entry& entry : entries) {
    const auto next = static_cast<int>(numbers.size());
    strata.push_back(numbers.try_emplace({entry.label, entry.split, entry.fold}, next).first->second);
    keys.push_back(io::Key().with(entry.label, io::Path(entry.path).filename().string()).value());
  }
  return pick(entries, stratified_sample(strata, keys, options.limit, 1, options.seed));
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
  std::stable_sort(unknown.begin(), unknown.end(),
                   [&](auto a, auto b) { return io::reads_before(entries[a], entries[b]); });
  return unknown;
}

struct Hashed {
  std::uint64_t content = 0;
  std::string problem;

  static auto fields(auto& self) { return std::tie(self.content, self.problem); }
};

std::vector<Hashed> hashes_of(const io::Entries& entries, std::span<const std::size_t> wanted) {
  io::EntryReader reader;
  std::vector<Hashed> results;
  for (const std::size_t i : wanted) {
    try {
      results.push_back({io::hash_bytes(reader.read(entries[i]))});
    } catch (const io::BadImage& bad) {
      results.push_back({0, bad.what()});
    }
  }
  return results;
}

void hash_entries(Job& job, Journal& journal, io::Entries& entries, const Indices& unknown) {
  std::vector<mpi::Range> runs;  // a compressed tar stays whole, since it can only be read from its start
  for (std::size_t i = 0; i < unknown.size(); ++i) {
    const io::Entry& entry = entries[unknown[i]];
    const bool streaming =
        i > 0 && entry.storage == io::Storage::kCompressed && entry.file == entries[unknown[i - 1]].file;
    if (runs.empty() || (runs.back().size() >= kFilesPerTask && !streaming)) runs.push_back({i, i});
    ++runs.back().last;
  }
  const auto hashed = map_tasks<std::vector<Hashed>>(job, equal_tasks("hashing", runs.size()), [&](std::size_t task) {
    const auto own = std::span(unknown).subspan(runs[task].first, runs[task].size());
    io::Key key;
    for (const std::size_t i : own) key = key.with(place_of(entries[i]));
    return journal.remember(key, [&] { return hashes_of(entries, own); });
  });
  auto next = unknown.begin();
  for (const auto& results : hashed) {
    for (const Hashed& result : results) {
      io::Entry& entry = entries[*next++];
      std::tie(entry.content, entry.problem) = Hashed::fields(result);
    }
  }
}

}  // namespace

io::Entries list_inputs(Job& job, const std::vector<std::string>& corpus, const Options& options, bool needs_labels) {
  const auto timer = job.time("index");
  io::CorpusSource source = options.corpus;
  source.paths = corpus;
  source.needs_labels = needs_labels;
  const io::Spread spread = [&](std::size_t count, const std::function<io::Entries(std::size_t)>& list) {
    auto parts = map_tasks<io::Entries>(job, equal_tasks("listing", count), list);
    std::size_t total = 0;
    for (const auto& part : parts) total += part.size();
    io::Entries all;
    all.reserve(total);
    for (auto& part : parts) {
      std::move(part.begin(), part.end(), std::back_inserter(all));
      part = io::Entries();
    }
    return all;
  };
  io::Entries entries = io::list_corpus(source, spread, job.notifier());
  if (options.limit > 0 && options.limit < entries.size()) return limited(std::move(entries), options);
  return entries;
}

void update_index(Job& job, const io::RunDirectory& run, const std::vector<std::string>& corpus, const Options& options,
                  io::Entries& entries) {
  const auto timer = job.time("index");
  Journal journal(job, run.checkpoints() / "index");
  hash_entries(job, journal, entries, reuse_hashes(run, entries));
  if (job.world.is_root()) io::write_index(run.index(), entries, source_digest(corpus, options));
  journal.discard();
}

std::optional<io::Entries> stored_index(Job& job, const io::RunDirectory& run, const std::vector<std::string>& corpus,
                                        const Options& options) {
  const auto timer = job.time("index");
  auto index = io::read_index(run.index());
  if (job.world.any(!index || index->source != source_digest(corpus, options))) return std::nullopt;
  return std::move(index->entries);
}

}  // namespace imk

#include "pipeline/rows/listing.hpp"

#include <algorithm>
#include <map>

#include "pipeline/evaluation/folds.hpp"
#include "pipeline/rows/entry_groups.hpp"

namespace imk {
namespace {

constexpr std::size_t kFilesPerTask = 128;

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

// Collective. The first rank gives the seeds, and gets the results.
io::Entries look_up_together(Job& job, const Options& options, io::Lookup lookup, io::Entries seeds) {
  const std::size_t size = lookup == io::Lookup::kFile ? kFilesPerTask : 1;
  const EntryGroups groups(job, seeds, groups_of(first_indices(seeds.size()), size));
  seeds = io::Entries();
  const auto look_up_group = [&](std::size_t group) {
    io::Entries found;
    for (const io::Entry& seed : groups[group]) {
      for (io::Entry& entry : io::look_up(lookup, seed, options.corpus)) found.push_back(std::move(entry));
    }
    return found;
  };
  auto parts = map_tasks<io::Entries>(job, groups.tasks("listing"), look_up_group, Receivers::kFirstRank);

  std::size_t total = 0;
  for (const auto& part : parts) total += part.size();
  io::Entries all;
  all.reserve(total);
  for (auto& part : parts) {
    std::move(part.begin(), part.end(), std::back_inserter(all));
    part = io::Entries();
  }
  return all;
}

// Collective. What the first rank wants looked up next; nothing once it is done.
std::optional<io::Lookup> announce(Job& job, std::optional<io::Lookup> lookup) {
  job.share(lookup);
  return lookup;
}

}  // namespace

io::Entries with_file_states(Job& job, io::Entries entries) {
  return look_up_together(job, Options(), io::Lookup::kFile, std::move(entries));
}

io::Corpus list_inputs(Job& job, const std::vector<std::string>& corpus, const Options& options, bool needs_labels) {
  const auto timer = job.time("index");
  if (!job.world.is_root()) {
    while (const auto lookup = announce(job, std::nullopt)) look_up_together(job, options, *lookup, {});
    return {};
  }
  io::CorpusSource source = options.corpus;
  source.paths = corpus;
  source.needs_labels = needs_labels;
  const io::Spread spread = [&](io::Lookup lookup, io::Entries seeds) {
    announce(job, lookup);
    return look_up_together(job, options, lookup, std::move(seeds));
  };
  io::Corpus listed = io::list_corpus(source, spread, job.notifier());
  job.note("layout: " + listed.layout);
  announce(job, std::nullopt);
  io::Entries& entries = listed.entries;
  if (options.limit > 0 && options.limit < entries.size()) entries = limited(std::move(entries), options);
  return listed;
}

}  // namespace imk

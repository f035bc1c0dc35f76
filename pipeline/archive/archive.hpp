#pragma once

#include "pipeline/ingest/reading_list.hpp"
#include "pipeline/shards/feature_store.hpp"

namespace imk {

// All examples of a run folder, with or without a label, and their stored descriptors.
struct Archive {
  // Collective. `local` is this rank's block of the examples, and `stored` knows each example by its number.
  Archive(Job& ranks, const io::Entries& local, FeatureStore stored);

  // The entries' descriptors, in their order. An entry with a problem is a skipped image. Thread-safe.
  [[nodiscard]] io::Shard load(std::span<const io::Entry> entries) const;

  // Collective. Calls `results_of` for each chunk of entries, on some thread of some rank. It gives a result for each
  // entry, and each rank gets the results of its own examples.
  template <class Result>
  std::vector<Result> map(const std::string& title,
                          const std::function<std::vector<Result>(const io::Entries&)>& results_of) const {
    std::mutex mutex;
    std::vector<mpi::Keyed<Result>> found;  // by the examples' numbers
    run_tasks(job, equal_tasks(title, chunks.size()), [&](std::size_t chunk) {
      const io::Entries entries = list.entries(chunks[chunk]);
      std::vector<Result> results = results_of(entries);
      const std::lock_guard lock(mutex);
      for (std::size_t i = 0; i < entries.size(); ++i) found.push_back({entries[i].number, std::move(results[i])});
    });
    std::vector<Result> local(examples.size());
    const auto owner = [&](const auto& result) { return job.world.owner(result.key, list.size()); };
    for (auto& [number, result] : job.world.alltoall(std::move(found), owner))
      local[number - examples[0].number] = std::move(result);
    return local;
  }

  Job& job;
  const io::Entries& examples;
  FeatureStore store;
  ReadingList list;           // of all examples. Shards are written in this order, so a chunk lies in few shards.
  std::vector<Range> chunks;  // of `list`
};

}  // namespace imk

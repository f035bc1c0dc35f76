#include "pipeline/ingest/input_samples.hpp"

#include "mpi/communicator/tables.hpp"

namespace imk {
namespace {

using NumberByKey = mpi::Keyed<std::size_t>;  // an entry's number, under the key that it is sampled by

io::Entries entries_with(const Job& job, const io::Entries& entries, const std::vector<NumberByKey>& chosen) {
  Indices numbers;
  for (const NumberByKey& entry : chosen) numbers.push_back(entry.value);
  return io::fetch_entries(job.world, entries, numbers);
}

}  // namespace

io::Entries sample_by_file_size(Job& job, const io::Entries& entries, const Options& options) {
  constexpr std::size_t kSampledImages = 7;
  const auto timer = job.time("index");
  std::vector<NumberByKey> sizes;
  for (const io::Entry& entry : entries) {
    const bool trains = options.reads(entry) && entry.split != io::Split::kTest;
    if (trains && !entry.is_set()) sizes.push_back({entry.size, entry.number});
  }
  return entries_with(job, entries, sorted_set(mpi::quantiles(job.world, std::move(sizes), kSampledImages + 1)));
}

io::Entries sample_by_hash(const Job& job, const io::Entries& entries, std::size_t count,
                           const std::function<bool(const io::Entry&)>& eligible) {
  std::vector<mpi::Keyed<NumberByKey>> training, test;
  for (const io::Entry& entry : entries) {
    if (entry.content == 0 || !eligible(entry)) continue;
    (entry.split == io::Split::kTest ? test : training).push_back({entry.content, {entry.content, entry.number}});
  }
  auto& candidates = job.world.allreduce_or(!training.empty()) ? training : test;
  return entries_with(job, entries, mpi::smallest_of_distinct_keys(job.world, std::move(candidates), count));
}

}  // namespace imk

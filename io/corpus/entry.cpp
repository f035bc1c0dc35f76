#include "io/corpus/entry.hpp"

#include "io/corpus/names.hpp"

namespace imk::io {

bool Entry::is_in_archive() const { return is_archive_name(file); }

bool Entry::is_set() const { return storage == Storage::kDescriptorRows || is_set_name(own_name()); }

Entry with_file_state(Entry entry) {
  FileState state = file_state(entry.file);
  entry.problem = std::move(state.problem);
  entry.size = state.size;
  entry.stamp = state.stamp;
  return entry;
}

Entry file_entry(const Path& file, std::string path) {
  return with_file_state({.path = std::move(path), .file = file});
}

std::vector<std::uint64_t> contents_of(const Entries& entries) {
  std::vector<std::uint64_t> contents(entries.size());
  std::ranges::transform(entries, contents.begin(), &Entry::content);
  return contents;
}

void stat_files(mpi::Communicator& world, Entries& entries) {
  world.for_each("listing", entries.size(),
                 [&](std::size_t i) { entries[i] = with_file_state(std::move(entries[i])); });
}

Entries list_each(mpi::Communicator& world, const Entries& containers,
                  const std::function<Entries(const Entry&)>& list) {
  constexpr std::size_t kSpareDivisor = 8;  // reserves an eighth more, for the entries that `rebalance` brings
  std::vector<Entries> parts(containers.size());
  world.for_each("listing", containers.size(), [&](std::size_t i) { parts[i] = list(containers[i]); });
  std::size_t count = 0;
  for (const Entries& part : parts) count += part.size();
  Entries all;
  all.reserve(count + count / kSpareDivisor);
  for (Entries& part : parts) {
    std::ranges::move(part, std::back_inserter(all));
    part = Entries();
  }
  return all;
}

bool any_entry_has(mpi::Communicator& world, const Entries& entries, std::string Entry::*field) {
  return world.allreduce_or(!std::ranges::all_of(entries, &std::string::empty, field));
}

std::size_t number_entries(mpi::Communicator& world, Entries& entries, std::size_t first) {
  std::size_t number = first + world.exscan_sum(entries.size());
  for (Entry& entry : entries) entry.number = number++;
  return first + world.allreduce_sum(entries.size());
}

Entries rebalance(mpi::Communicator& world, Entries entries) {
  const std::size_t total = world.allreduce_sum(entries.size());
  entries = world.alltoall(std::move(entries), [&](const Entry& entry) { return world.owner(entry.number, total); });
  if (!std::ranges::is_sorted(entries, {}, &Entry::number)) std::ranges::sort(entries, {}, &Entry::number);
  return entries;
}

Entries fetch_entries(mpi::Communicator& world, const Entries& entries, std::span<const std::size_t> numbers) {
  std::vector<std::pair<std::size_t, Entry>> local;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const bool here = !entries.empty() && numbers[i] >= entries[0].number && numbers[i] <= entries.back().number;
    if (here) local.emplace_back(i, entries[numbers[i] - entries[0].number]);
  }
  Entries fetched(numbers.size());
  for (auto& [i, entry] : world.allgather(std::move(local))) fetched[i] = std::move(entry);
  return fetched;
}

}  // namespace imk::io

#include "pipeline/ingest/reading_list.hpp"

#include "io/hash.hpp"

namespace imk {

ReadingList::ReadingList(Job& job, const io::Entries& entries, const Indices& chosen)
    : records_(job.world, chosen.size(), [&](std::size_t i) -> const io::Entry& { return entries[chosen[i]]; }) {
  std::vector<Slot> local;
  local.reserve(chosen.size());
  auto record = static_cast<std::uint32_t>(job.world.exscan_sum(chosen.size()));
  for (const std::size_t i : chosen) {
    const io::Entry& entry = entries[i];
    local.push_back({.file = io::Key().with(entry.file).value(),
                     .offset = entry.offset,
                     .size = entry.size,
                     .record = record++,
                     .number = static_cast<std::uint32_t>(entry.number),
                     .parts = static_cast<std::uint32_t>(entry.parts()),
                     .streamed = entry.is_streamed()});
  }
  slots_ = allgather_per_node(job.world, std::move(local));
  sort_members(job);
}

ReadingList::ReadingList(Job& job, io::Entries sample) {
  std::ranges::sort(sample, {}, &io::Entry::number);
  *this = ReadingList(job, sample, first_indices(job.world.is_root() ? sample.size() : 0));
}

// Sorts each archive's members by offset. Each rank sorts the archives that begin in its block.
void ReadingList::sort_members(const Job& job) {
  const auto next_file = [&](std::size_t place) {
    while (place > 0 && place < size() && slots_[place].file == slots_[place - 1].file) ++place;
    return place;
  };
  const std::size_t start = next_file(job.world.block(size()).first), end = next_file(job.world.block(size()).last);
  std::vector<Slot> local(slots_.data() + start, slots_.data() + end);
  slots_ = {};
  for (auto first = local.begin(), last = first; first != local.end(); first = last) {
    last = std::find_if(first, local.end(), [&](const Slot& slot) { return slot.file != first->file; });
    if (!std::ranges::is_sorted(first, last, {}, &Slot::offset))
      std::ranges::stable_sort(first, last, {}, &Slot::offset);
  }
  slots_ = allgather_per_node(job.world, std::move(local));
}

io::Entries ReadingList::entries(Range group) const {
  io::Entries entries;
  entries.reserve(group.size());
  for (const Slot& slot : slots_.subspan(group.first, group.size())) entries.push_back(records_[slot.record]);
  return entries;
}

ReadingList::Groups ReadingList::groups(std::string title, const std::function<bool(Range, Load)>& too_large) const {
  constexpr double kBytesPerImage = 8000;  // the fixed cost of an image, as the bytes that take equally long
  Groups groups{.tasks = {std::move(title)}};
  Load load;
  for (std::size_t place = 0; place < size(); ++place) {
    const Load added{static_cast<double>(slots_[place].size), static_cast<double>(slots_[place].parts)};
    load = {load.bytes + added.bytes, load.parts + added.parts};
    if (place == 0 || too_large({groups.ranges.back().first, place + 1}, load)) {
      groups.ranges.push_back({place, place});
      groups.tasks.costs.push_back(0);
      load = added;
    }
    ++groups.ranges.back().last;
    groups.tasks.costs.back() += kBytesPerImage + added.bytes;
  }
  return groups;
}

ReadingList::Groups ReadingList::groups(std::string title, std::size_t size, double most_bytes) const {
  return groups(std::move(title), [&](Range group, Load load) {
    if (group.size() <= size && load.bytes <= most_bytes) return false;
    const Slot &before = slots_[group.last - 2], &last = slots_[group.last - 1];
    return !last.streamed || last.file != before.file;
  });
}

}  // namespace imk

#include "pipeline/rows/entry_groups.hpp"

#include <algorithm>

namespace imk {
namespace {

// Beside the time that grows with its size, an image costs as much as this many bytes do.
constexpr double kBytesPerImage = 8000;

}  // namespace

EntryGroups::EntryGroups(Job& job, const io::Entries& entries, const std::vector<Indices>& groups) {
  std::size_t size = 0;
  for (const Indices& group : groups) {
    starts_.push_back(size);
    double& cost = costs_.emplace_back();
    entry_count_ += group.size();
    for (const std::size_t entry : group) {
      io::flatten(entries[entry], [&](auto run) { size += run.size(); });
      cost += kBytesPerImage + static_cast<double>(entries[entry].size);
    }
  }
  starts_.push_back(size);
  job.share(costs_, entry_count_, starts_);

  packed_ = std::make_unique<mpi::SharedArray<std::byte>>(job.world, starts_.back());
  std::byte* end = packed_->values().data();
  for (const Indices& group : groups) {
    for (const std::size_t entry : group) {
      io::flatten(entries[entry], [&](auto run) { end = std::copy(run.begin(), run.end(), end); });
    }
  }
  Indices from_first_node(job.world.nodes() + 1, starts_.back());
  from_first_node[0] = 0;
  packed_->merge(from_first_node);
}

io::Entries EntryGroups::operator[](std::size_t group) const {
  return io::unpack_all<io::Entry>(packed_->values().subspan(starts_[group], starts_[group + 1] - starts_[group]));
}

std::vector<Indices> reading_groups(const io::Entries& entries, const Indices& order, std::size_t size) {
  std::vector<Indices> groups;
  for (const std::size_t i : order) {
    const bool streaming =
        !groups.empty() && entries[i].is_streamed() && entries[i].file == entries[groups.back().back()].file;
    if (groups.empty() || (groups.back().size() >= size && !streaming)) groups.emplace_back();
    groups.back().push_back(i);
  }
  return groups;
}

}  // namespace imk

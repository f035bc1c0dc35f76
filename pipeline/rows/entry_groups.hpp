#pragma once

#include <memory>

#include "io/corpus/entry.hpp"
#include "mpi/shared_array.hpp"
#include "pipeline/runtime/tasks.hpp"

namespace imk {

// Only the first rank holds a corpus's entries. It hands out work on them as groups, which each node holds once.
class EntryGroups {
 public:
  // Collective. The first rank gives the groups, as positions in `entries`; the others give none.
  EntryGroups(Job& job, const io::Entries& entries, const std::vector<Indices>& groups);

  [[nodiscard]] std::size_t size() const { return costs_.size(); }
  [[nodiscard]] std::size_t entry_count() const { return entry_count_; }
  // A task for each group, which costs as much as reading its images does.
  [[nodiscard]] Tasks tasks(std::string title) const { return {std::move(title), costs_}; }
  // For any thread.
  io::Entries operator[](std::size_t group) const;

 private:
  std::vector<double> costs_;
  std::size_t entry_count_ = 0;
  Indices starts_;
  std::unique_ptr<mpi::SharedArray<std::byte>> packed_;
};

// Entries in reading order, cut into groups of `size`. An archive that can only be read from its start stays whole.
std::vector<Indices> reading_groups(const io::Entries& entries, const Indices& order, std::size_t size);

}  // namespace imk

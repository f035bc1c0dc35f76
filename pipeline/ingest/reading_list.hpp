#pragma once

#include <cmath>

#include "pipeline/runtime/node_arrays.hpp"
#include "pipeline/runtime/tasks.hpp"

namespace imk {

// Entries that are to be read, held once a node, so that any rank can take any of them. They are in the corpus's order,
// but an archive's lie front to back, which is the only cheap order for a compressed one.
class ReadingList {
 public:
  // Collective. Each rank chooses some of its own entries, by their ascending positions.
  ReadingList(Job& job, const io::Entries& entries, const Indices& chosen);
  // Collective. Every rank gives the same few entries, in any order.
  ReadingList(Job& job, io::Entries sample);

  [[nodiscard]] std::size_t size() const { return slots_.size(); }
  // These are for any thread.
  [[nodiscard]] io::Entries entries(Range group) const;
  [[nodiscard]] std::size_t number(std::size_t place) const { return slots_[place].number; }

  // A task for each group, which costs as much as reading its images does.
  struct Groups {
    std::vector<Range> ranges;
    Tasks tasks;
  };
  struct Load {
    double bytes = 0, parts = 0;  // the latter as an entry counts them
  };
  // Each group takes entries until one more would make it `too_large`.
  [[nodiscard]] Groups groups(std::string title, const std::function<bool(Range, Load)>& too_large) const;
  // Of `size` entries, or fewer that have `most_bytes`. An archive that can only be read from its start stays whole.
  [[nodiscard]] Groups groups(std::string title, std::size_t size, double most_bytes = HUGE_VAL) const;

 private:
  struct Slot {
    std::uint64_t file = 0, offset = 0, size = 0;  // the first is a hash
    std::uint32_t record = 0, number = 0, parts = 0;
    bool streamed = false;
  };

  void sort_members(const Job& job);

  NodeRecords<io::Entry> records_;
  Shared<Slot> slots_;
};

}  // namespace imk

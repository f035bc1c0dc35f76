#pragma once

#include <cmath>

#include "pipeline/runtime/node_arrays.hpp"
#include "pipeline/runtime/tasks.hpp"

namespace imk {

// Entries that are to be read, held once per node so that any rank can read any of them. They are in the corpus's
// order, except that an archive's members are sorted by offset, the only cheap order for a compressed archive.
class ReadingList {
 public:
  // Collective. `chosen` are ascending positions in this rank's `entries`.
  ReadingList(Job& job, const io::Entries& entries, const Indices& chosen);
  // Collective. Every rank gives the same few entries, in any order.
  ReadingList(Job& job, io::Entries sample);

  [[nodiscard]] std::size_t size() const { return slots_.size(); }
  // These two are thread-safe. `number` gives an entry's number in the corpus.
  [[nodiscard]] io::Entries entries(Range group) const;
  [[nodiscard]] std::size_t number(std::size_t place) const { return slots_[place].number; }

  // Consecutive entries, and one task for each such group, with the estimated cost of reading it.
  struct Groups {
    std::vector<Range> ranges;
    Tasks tasks;
  };
  struct Load {
    double bytes = 0, parts = 0;  // see io::Entry::parts
  };
  // Each group takes entries until one more would make it `too_large`.
  [[nodiscard]] Groups groups(std::string title, const std::function<bool(Range, Load)>& too_large) const;
  // Groups of at most `size` entries and `most_bytes`. An archive that can only be read from its start stays whole.
  [[nodiscard]] Groups groups(std::string title, std::size_t size, double most_bytes = HUGE_VAL) const;

 private:
  struct Slot {
    std::uint64_t file = 0, offset = 0, size = 0;  // `file` is the hash of the path
    std::uint32_t record = 0, number = 0, parts = 0;
    bool streamed = false;
  };

  void sort_members(const Job& job);

  NodeRecords<io::Entry> records_;
  Shared<Slot> slots_;
};

}  // namespace imk

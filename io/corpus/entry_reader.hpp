#pragma once

#include <memory>

#include "io/archive.hpp"
#include "io/corpus/entry.hpp"

namespace imk::io {

// Sorts positions in `entries` by file, and within one front to back, which is the only cheap order for a compressed
// tar.
void sort_for_reading(std::span<const Entry> entries, std::vector<std::size_t>& positions);

// Does some work on an entry. If there is too little memory for it, the error says which entry that was.
void naming_the_entry(const Entry& entry, const std::function<void()>& work);

// Fetches entries' bytes. Throws BadImage for one that cannot be read. Not thread-safe.
class EntryReader {
 public:
  // The bytes are valid until this thread's next read.
  std::span<const std::byte> read(const Entry& entry);

 private:
  void read_into(const Entry& entry, Bytes& bytes);
  void read_plain(const Entry& entry, Bytes& bytes);
  void read_streamed(const Entry& entry, Bytes& bytes);

  std::unique_ptr<InputFile> plain_;  // stays open for the next member of its tar
  std::unique_ptr<ArchiveReader> stream_;
  std::unique_ptr<ArchiveReader> inner_;  // of the member that `stream_` passed last
};

}  // namespace imk::io

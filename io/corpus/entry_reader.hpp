#pragma once

#include <map>
#include <memory>

#include "io/archive/archive.hpp"
#include "io/corpus/entry.hpp"
#include "io/error.hpp"
#include "io/sets/set_file.hpp"

// Reads the bytes of entries from their files or archives.
namespace imk::io {

// Sorts positions in `entries` by file and then by offset, which is the only cheap order for a compressed tar.
void sort_for_reading(std::span<const Entry> entries, std::vector<std::size_t>& positions);
std::vector<std::size_t> reading_order(std::span<const Entry> entries);

// An input is not what the index says.
struct ChangedInput : Error {
  ChangedInput(const Entry& entry, std::string_view how)
      : Error("{} is not as it was when the corpus was listed ({}); 'imk run' or 'imk extract' lists it again",
              entry.path, how) {}
};

// Runs `work`. If memory runs short, throws an error that names `entry`.
void attribute_memory_errors(const Entry& entry, const std::function<void()>& work);

// Fetches images and sets. Throws BadImage for one that cannot be read. Not thread-safe.
class EntryReader {
 public:
  // The bytes are valid until this thread's next read.
  std::span<const std::byte> read(const Entry& entry);
  // The set is read piece by piece where its file allows that, and is otherwise held in memory.
  std::unique_ptr<SetFile> open_set(const Entry& entry);
  // Reads the streamed inputs of `entry` through the reader `other`, and holds their bytes until the next call.
  void prefetch(const Entry& entry, EntryReader& other);

 private:
  std::shared_ptr<const Bytes> bytes_of(const Entry& entry, EntryReader& reader) const;
  void read_into(const Entry& entry, Bytes& bytes);
  void read_streamed(const Entry& entry, Bytes& bytes);

  std::map<std::pair<std::string, std::uint64_t>, std::shared_ptr<const Bytes>> prefetched_;  // by file and offset
  std::unique_ptr<InputFile> plain_;  // stays open for the next member of its tar
  std::unique_ptr<ArchiveReader> stream_;
  std::unique_ptr<ArchiveReader> inner_;  // reads the nested archive that `stream_` passed last
};

}  // namespace imk::io

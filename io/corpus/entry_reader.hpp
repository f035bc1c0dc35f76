#pragma once

#include <memory>

#include "io/corpus/entry.hpp"
#include "io/tar.hpp"

namespace imk::io {

// Files front to back, which is the only cheap order for a compressed tar.
bool reads_before(const Entry& a, const Entry& b);

// Fetches entries' bytes. Throws BadImage for one that cannot be read. Not thread-safe.
class EntryReader {
 public:
  // The bytes are valid until this thread's next read.
  std::span<const std::byte> read(const Entry& entry);

 private:
  void read_into(const Entry& entry, Bytes& bytes);

  std::unique_ptr<TarReader> stream_;
};

}  // namespace imk::io

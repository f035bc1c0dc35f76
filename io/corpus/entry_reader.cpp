#include "io/corpus/entry_reader.hpp"

#include "io/corpus/descriptor_sets.hpp"
#include "io/error.hpp"

namespace imk::io {

bool reads_before(const Entry& a, const Entry& b) { return std::tie(a.file, a.offset) < std::tie(b.file, b.offset); }

std::span<const std::byte> EntryReader::read(const Entry& entry) {
  thread_local Bytes bytes;
  read_into(entry, bytes);
  return bytes;
}

void EntryReader::read_into(const Entry& entry, Bytes& bytes) {
  if (!entry.problem.empty()) throw BadImage("{}", entry.problem);
  if (entry.storage == Storage::kDescriptorRows) return read_descriptor_set(entry, bytes);
  if (entry.storage == Storage::kPlain) return read_bytes(entry.file, entry.offset, entry.size, bytes);
  if (!stream_ || stream_->path() != entry.file || stream_->members_passed() > entry.offset) {
    stream_ = std::make_unique<TarReader>(entry.file);
  }
  while (const auto member = stream_->next()) {
    if (member->number == entry.offset) return stream_->read(*member, bytes);
  }
  throw BadImage("no longer in its tar file");
}

}  // namespace imk::io

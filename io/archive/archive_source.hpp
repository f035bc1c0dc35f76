#pragma once

#include <optional>

#include "io/archive/gunzip.hpp"
#include "io/system/files.hpp"

struct archive;

namespace imk::io {

// The bytes that libarchive reads as one archive: a range of a file, or a stream. Gzip data arrives inflated.
class ArchiveSource {
 public:
  struct FileRange {
    std::shared_ptr<Descriptor> file;
    std::int64_t start = 0, size = 0;
  };

  explicit ArchiveSource(FileRange range);
  explicit ArchiveSource(NextBlock stream) : stream_(std::move(stream)) {}

  // Returns libarchive's status.
  int open(archive* reader);
  // Reads what is left of gzip data, whose checksum comes last.
  void finish();

  // Null unless the archive's bytes lie in a file as they are.
  [[nodiscard]] const FileRange* range() const { return range_.file && !gunzip_ ? &range_ : nullptr; }
  // Why it could not be read; empty if it could.
  [[nodiscard]] const std::string& failure() const { return failure_; }

 private:
  std::span<const std::byte> read_file();
  // Nothing if that fails.
  std::optional<std::span<const std::byte>> next();

  FileRange range_;
  std::int64_t position_ = 0;
  Bytes buffer_;
  NextBlock stream_;
  std::span<const std::byte> unread_;  // of the block that told whether it is gzip data
  std::optional<Gunzip> gunzip_;
  std::string failure_;
};

}  // namespace imk::io

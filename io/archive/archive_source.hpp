#pragma once

#include <optional>

#include "io/archive/gunzip.hpp"
#include "io/system/files.hpp"

struct archive;

namespace imk::io {

// The bytes that libarchive reads as one archive: a range of a file, or a stream. Gzip data is inflated on the way.
class ArchiveSource {
 public:
  struct FileRange {
    std::shared_ptr<Descriptor> file;
    std::int64_t start = 0, size = 0;
  };

  explicit ArchiveSource(FileRange range);
  explicit ArchiveSource(NextBlock stream) : stream_(std::move(stream)) {}

  // Connects `reader` to this source, and returns libarchive's status.
  int open(archive* reader);
  // Reads the rest of any gzip data, so that the checksum at its end is verified.
  void finish();

  // Null unless the archive is an uncompressed range of a file.
  [[nodiscard]] const FileRange* range() const { return range_.file && !gunzip_ ? &range_ : nullptr; }
  // The cause of a failed read, or empty.
  [[nodiscard]] const std::string& failure() const { return failure_; }

 private:
  std::span<const std::byte> read_file();
  // The next block. After a failure, returns nothing and sets `failure_`.
  std::optional<std::span<const std::byte>> next();

  FileRange range_;
  std::int64_t position_ = 0;
  Bytes buffer_;
  NextBlock stream_;
  std::span<const std::byte> unread_;  // the first block, which was read ahead to detect gzip data
  std::optional<Gunzip> gunzip_;
  std::string failure_;
};

}  // namespace imk::io

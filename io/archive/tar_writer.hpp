#pragma once

#include <memory>
#include <string>

#include "io/system/files.hpp"

struct archive;

namespace imk::io {

// Writes an uncompressed tar, which appears under its name only at `commit`.
class TarWriter {
 public:
  explicit TarWriter(const Path& path);
  void add(const std::string& name, std::span<const std::byte> bytes);
  void commit();

 private:
  PendingFile pending_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace imk::io

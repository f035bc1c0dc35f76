#pragma once

#include <memory>
#include <optional>
#include <string>

#include "io/files.hpp"

struct archive;

namespace imk::io {

// A tar file, plain or compressed, read front to back.
class TarReader {
 public:
  struct Member {
    std::string name;
    std::string link;  // for a link, the name of the member that it stands for
    bool regular = false;
    std::uint64_t number = 0;
    std::uint64_t offset = 0, size = 0;  // of its bytes in the uncompressed stream
  };

  explicit TarReader(Path path);
  std::optional<Member> next();
  // The bytes of the member that `next` returned last.
  void read(const Member& member, Bytes& bytes);
  [[nodiscard]] bool compressed() const;
  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] std::uint64_t members_passed() const { return passed_; }

 private:
  [[noreturn]] void fail() const;

  Path path_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  std::uint64_t passed_ = 0;
};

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

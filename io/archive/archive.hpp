#pragma once

#include <memory>
#include <optional>
#include <string>

#include "io/system/files.hpp"

struct archive;

namespace imk::io {

class ArchiveSource;

// Reads a tar, plain or compressed, or a zip, front to back. Concatenated tars read as one. Failures throw InputError.
class ArchiveReader {
 public:
  struct Member {
    std::string name;
    std::string link;  // for a link, the name of the target member
    bool regular = false;
    std::uint64_t number = 0;  // the position in the archive, from 0
    std::uint64_t size = 0;    // 0 where a zip in a compressed archive states it only after the bytes
    // The position of the member's bytes in the file, if they are stored contiguously and uncompressed.
    std::optional<std::uint64_t> offset;
  };

  explicit ArchiveReader(const Path& path);
  // Streams a nested archive, without holding it in memory. `member` must be the last result of `outer.next()`.
  ArchiveReader(ArchiveReader& outer, const Member& member);
  ArchiveReader(const ArchiveReader&) = delete;
  ArchiveReader& operator=(const ArchiveReader&) = delete;
  ~ArchiveReader();

  std::optional<Member> next();
  // `read` and `read_in_pieces` read the member that `next` returned last. `check` gets the member's first bytes and
  // size before memory is allocated, and again if the member proves larger.
  using SizeCheck = std::function<void(std::span<const std::byte> start, std::uint64_t size)>;
  void read(const Member& member, Bytes& bytes, const SizeCheck& check);
  void read_in_pieces(const std::function<void(std::string_view)>& take);

  // The archive's path; for a nested archive, followed by its member name.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t members_passed() const { return passed_; }
  // Once `next` has returned nothing: a warning about the archive's end marker, or empty.
  [[nodiscard]] const std::string& end_problem() const { return end_problem_; }

 private:
  std::span<const std::byte> next_block();

  void open();
  void check_end(int status, std::int64_t last_member_end);
  [[nodiscard]] bool is_zip() const;
  [[noreturn]] void fail() const;

  std::string name_, end_problem_;
  std::unique_ptr<ArchiveSource> source_;
  Bytes block_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  std::uint64_t passed_ = 0;
};

}  // namespace imk::io

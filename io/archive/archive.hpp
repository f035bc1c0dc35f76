#pragma once

#include <memory>
#include <optional>
#include <string>

#include "io/system/files.hpp"

struct archive;

namespace imk::io {

class ArchiveSource;

// A tar, plain or compressed, or a zip, read front to back. Tars that were joined end to end read as one. Failures
// throw InputError.
class ArchiveReader {
 public:
  struct Member {
    std::string name;
    std::string link;  // for a link, the name of the member that it stands for
    bool regular = false;
    std::uint64_t number = 0;
    std::uint64_t size = 0;  // 0 where a zip in a compressed archive states it only after the bytes
    // Where its bytes lie in the file, if they lie there whole and as they are.
    std::optional<std::uint64_t> offset;
  };

  explicit ArchiveReader(const Path& path);
  // The archive that `outer` returned last as `member`. It is read as `outer` passes over it, and never held whole.
  ArchiveReader(ArchiveReader& outer, const Member& member);
  ArchiveReader(const ArchiveReader&) = delete;
  ArchiveReader& operator=(const ArchiveReader&) = delete;
  ~ArchiveReader();

  std::optional<Member> next();
  // These two are for the member that `next` returned last. `check` sees the first of its bytes and its size before
  // any memory is taken, and again if it proves larger.
  using SizeCheck = std::function<void(std::span<const std::byte> start, std::uint64_t size)>;
  void read(const Member& member, Bytes& bytes, const SizeCheck& check);
  void read_in_pieces(const std::function<void(std::string_view)>& take);

  // Its file, and for one inside another its name there.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t members_passed() const { return passed_; }
  // Once `next` has returned nothing: what is wrong with its end. Empty if nothing is.
  [[nodiscard]] const std::string& end_problem() const { return end_problem_; }

 private:
  std::span<const std::byte> next_block();

  void open();
  void judge_end(int status, std::int64_t last_member_end);
  [[nodiscard]] bool is_zip() const;
  [[noreturn]] void fail() const;

  std::string name_, end_problem_;
  std::unique_ptr<ArchiveSource> source_;
  Bytes block_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  std::uint64_t passed_ = 0;
};

}  // namespace imk::io

#pragma once

#include <memory>
#include <optional>
#include <string>

#include "io/files.hpp"

struct archive;

namespace imk::io {

// A tar, plain or compressed, or a zip, read front to back. Tars that were joined end to end read as one. Failures
// throw InputError.
class ArchiveReader {
 public:
  struct Member {
    std::string name;
    std::string link;  // for a link, the name of the member that it stands for
    bool regular = false;
    std::uint64_t number = 0, size = 0;
    // Where its bytes lie in the file, if they lie there whole and as they are.
    std::optional<std::uint64_t> offset;
  };

  explicit ArchiveReader(const Path& path);
  // The archive that `outer` returned last as `member`.
  ArchiveReader(ArchiveReader& outer, const Member& member);
  ArchiveReader(const ArchiveReader&) = delete;
  ArchiveReader& operator=(const ArchiveReader&) = delete;
  ~ArchiveReader();

  std::optional<Member> next();
  // The bytes of the member that `next` returned last. `check_start` sees the first of them before any memory is taken.
  void read(const Member& member, Bytes& bytes,
            const std::function<void(std::span<const std::byte>)>& check_start = nullptr);
  std::string read_text(const Member& member);

  // Its file, and for one inside another its name there.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t members_passed() const { return passed_; }
  // Once `next` has returned nothing: what is wrong with its end. Empty if nothing is.
  [[nodiscard]] const std::string& end_problem() const { return end_problem_; }

 private:
  struct Source;

  void open();
  void judge_end(int status, std::int64_t last_member_end);
  [[nodiscard]] bool is_zip() const;
  [[noreturn]] void fail() const;

  std::string name_, end_problem_;
  std::unique_ptr<Source> source_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  std::uint64_t passed_ = 0;
};

}  // namespace imk::io

#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "io/bytes.hpp"

namespace imk::io {

using Path = std::filesystem::path;

// An open file descriptor. `get()` is negative, and errno set, if the file did not open.
class Descriptor {
 public:
  Descriptor(const std::string& path, int flags);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();
  [[nodiscard]] int get() const { return descriptor_; }

 private:
  int descriptor_;
};

// Throws the error for a write that failed with this errno.
[[noreturn]] void fail_to_write(const Path& path, int error);
// With its parents.
void make_folder(const Path& folder);

// A file that appears under its name whole or not at all: written under a temporary name, synced, then renamed.
class PendingFile {
 public:
  explicit PendingFile(Path target);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  [[nodiscard]] const Path& temporary() const { return temporary_; }
  void append(std::string_view text);
  void commit();
  [[noreturn]] void fail(int error) const { fail_to_write(target_, error); }

 private:
  Path target_, temporary_;
};

// A file that already holds `text` is left as it is.
void write_text(const Path& path, std::string_view text);
std::string read_text(const Path& path);
// Reuses the memory of `bytes`. Throws BadImage if they are not all there.
void read_bytes(const std::string& path, std::uint64_t offset, std::uint64_t size, Bytes& bytes);

struct FileState {
  std::uint64_t size = 0;
  // Changes whenever the file does, even if its size and modification time are put back.
  std::uint64_t stamp = 0;
  std::string problem;  // empty for a regular file
};
FileState file_state(const Path& path);

// The files of `folder` named PREFIX*.h5, sorted. None if there is no such folder.
std::vector<Path> stored_files(const Path& folder, std::string_view prefix);
bool is_temporary(const Path& path);
// Deletes what killed writers left below `folder`.
void remove_temporaries(const Path& folder);
// A name that no other writer picks.
std::string unique_name();

}  // namespace imk::io

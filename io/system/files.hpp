#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "mpi/communicator/serialization.hpp"

// Reading and writing plain files, safely under kills, full disks and NFS.
namespace imk::io {

using Path = std::filesystem::path;

// An NFS client caches for up to a minute whether a name exists, even if other hosts create or delete the file. This
// refreshes that cache for the folder and its parents. Descriptor, make_folder and stored_files call it themselves.
void revalidate(const Path& folder);

// An open file descriptor. `get()` is negative, and errno set, if the file did not open.
class Descriptor {
 public:
  Descriptor(const std::string& path, int flags);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();
  [[nodiscard]] int get() const { return descriptor_; }
  // False, with errno set, if it fails: a network file system may report a lost write only now.
  [[nodiscard]] bool close();

 private:
  int descriptor_;
};

// False, with errno set, if it fails.
[[nodiscard]] bool write_all(const Descriptor& file, std::string_view text);
// Throws the error for a write that failed with this errno.
[[noreturn]] void fail_to_write(const Path& path, int error);
// Also creates missing parents.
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
// These two throw InputError if the file cannot be read to its end, or is a pipe or a device.
void read_in_pieces(const Path& path, const std::function<void(std::string_view)>& take);
std::string read_text(const Path& path);
// Throws the InputError for a read that failed with this errno.
[[noreturn]] void fail_to_read(const Path& path, int error);
// Fills `bytes` from `offset` of a file. False if the file is too short. Throws std::system_error on a read error.
[[nodiscard]] bool read_at(const Descriptor& file, std::uint64_t offset, std::span<std::byte> bytes);

// An input file of the user's. The methods throw BadImage if the file cannot be opened or read.
class InputFile {
 public:
  explicit InputFile(std::string path);
  [[nodiscard]] const std::string& path() const { return path_; }
  // Reuses the memory of `bytes`.
  void read(std::uint64_t offset, std::uint64_t size, Bytes& bytes) const;
  void read(std::uint64_t offset, std::span<std::byte> bytes) const;

 private:
  std::string path_;
  Descriptor file_;
};

// A thread-safe count of the bytes that this process has read from corpora and shards.
void count_bytes_read(std::size_t bytes);
double bytes_read();

struct FileState {
  std::uint64_t size = 0;
  // A hash of the inode, size and times. It changes with the file, even if the size and modification time are restored.
  std::uint64_t stamp = 0;
  std::string problem;  // empty for a regular file
};
FileState file_state(const Path& path);

// The files in `folder` with this prefix and extension, sorted. Empty if the folder does not exist.
std::vector<Path> stored_files(const Path& folder, std::string_view prefix, std::string_view ending = ".h5");
bool is_temporary(const Path& path);
// The temporary files of PendingFile that lie directly in `folder`.
std::vector<Path> temporaries_in(const Path& folder);
// Deletes the temporary files that killed writers left below `folder`, if they are older than `least_age`.
void remove_temporaries(const Path& folder, std::chrono::seconds least_age);
// A random name, which no other writer will pick.
std::string unique_name();

}  // namespace imk::io

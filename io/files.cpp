#include "io/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <random>
#include <sstream>

#include "io/error.hpp"
#include "io/hash.hpp"

namespace imk::io {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kTemporary = ".imk-tmp";

std::string describe(int error) { return std::generic_category().message(error); }

}  // namespace

Descriptor::Descriptor(const std::string& path, int flags) : descriptor_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {}

Descriptor::~Descriptor() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::string unique_name() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

PendingFile::PendingFile(Path target)
    : target_(std::move(target)), temporary_(target_.parent_path() / fmt::format(".{}{}", unique_name(), kTemporary)) {
  if (target_.has_parent_path()) make_folder(target_.parent_path());
}

PendingFile::~PendingFile() {
  std::error_code ignored;
  fs::remove(temporary_, ignored);
}

void PendingFile::append(std::string_view text) {
  const Descriptor file(temporary_, O_WRONLY | O_CREAT | O_APPEND);
  if (file.get() < 0) fail(errno);
  while (!text.empty()) {
    const ssize_t written = write(file.get(), text.data(), text.size());
    if (written < 0) fail(errno);
    text.remove_prefix(static_cast<std::size_t>(written));
  }
}

void PendingFile::commit() {
  const Descriptor file(temporary_, O_WRONLY);
  if (file.get() < 0 || fsync(file.get()) != 0 || rename(temporary_.c_str(), target_.c_str()) != 0) fail(errno);
}

void fail_to_write(const Path& path, int error) {
  const bool full = error == ENOSPC || error == EDQUOT || error == EFBIG;
  throw Error("cannot write {}: {}. {}, then run the same command again; finished work is kept", path.string(),
              describe(error == 0 ? EIO : error),
              full ? "The disk or quota is full: free some space" : "Check that folder and its permissions");
}

void make_folder(const Path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail_to_write(folder, error.value());
}

void write_text(const Path& path, std::string_view text) {
  const FileState old = file_state(path);
  if (old.problem.empty() && old.size == text.size() && read_text(path) == text) return;
  PendingFile file(path);
  file.append(text);
  file.commit();
}

std::string read_text(const Path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError("cannot read {}: {}; check the path", path.string(), describe(errno));
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

void read_bytes(const std::string& path, std::uint64_t offset, std::uint64_t size, Bytes& bytes) {
  const Descriptor file(path, O_RDONLY);
  if (file.get() < 0) throw BadImage("cannot be opened: {}", describe(errno));
  bytes.resize(size);
  for (std::size_t done = 0; done < size;) {
    const ssize_t got = pread(file.get(), bytes.data() + done, size - done, static_cast<off_t>(offset + done));
    if (got < 0) throw BadImage("cannot be read: {}", describe(errno));
    if (got == 0) throw BadImage("the file is cut short");
    done += static_cast<std::size_t>(got);
  }
}

FileState file_state(const Path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) {
    return {.problem = errno == ENOENT ? "the file is missing" : "cannot be opened: " + describe(errno)};
  }
  if (!S_ISREG(status.st_mode)) return {.problem = "not a regular file"};
  const Key stamp = Key().with(status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                               status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  return {static_cast<std::uint64_t>(status.st_size), stamp.value(), ""};
}

std::vector<Path> stored_files(const Path& folder, std::string_view prefix) {
  std::vector<Path> files;
  std::error_code absent;
  for (const auto& item : fs::directory_iterator(folder, absent)) {
    if (item.path().extension() == ".h5" && item.path().filename().string().starts_with(prefix)) {
      files.push_back(item.path());
    }
  }
  std::sort(files.begin(), files.end());
  return files;
}

bool is_temporary(const Path& path) { return path.extension() == kTemporary; }

void remove_temporaries(const Path& folder) {
  std::vector<Path> leftovers;
  for (const auto& item : fs::recursive_directory_iterator(folder)) {
    if (is_temporary(item.path())) leftovers.push_back(item.path());
  }
  for (const Path& leftover : leftovers) fs::remove(leftover);
}

}  // namespace imk::io

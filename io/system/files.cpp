#include "io/system/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <random>
#include <utility>

#include "io/error.hpp"
#include "io/hash.hpp"

namespace imk::io {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kTemporary = ".imk-tmp";

std::atomic<std::size_t> bytes_read_so_far = 0;

std::string describe(int error) { return std::generic_category().message(error); }

}  // namespace

// Opening a folder makes the NFS client check whether the folder has changed, and drop its cached names if so.
void revalidate(const Path& folder) {
  Path above;
  for (const Path& name : fs::absolute(folder.empty() ? "." : folder)) {
    const int opened = open((above /= name).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (opened >= 0) close(opened);
  }
}

Descriptor::Descriptor(const std::string& path, int flags) : descriptor_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {
  if (descriptor_ >= 0 || errno != ENOENT) return;
  revalidate(Path(path).parent_path());
  descriptor_ = open(path.c_str(), flags | O_CLOEXEC, 0666);
}

Descriptor::~Descriptor() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

bool Descriptor::close() { return ::close(std::exchange(descriptor_, -1)) == 0; }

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

bool write_all(const Descriptor& file, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(file.get(), text.data(), text.size());
    if (written < 0) return false;
    text.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

void PendingFile::append(std::string_view text) {
  Descriptor file(temporary_, O_WRONLY | O_CREAT | O_APPEND);
  if (file.get() < 0 || !write_all(file, text) || !file.close()) fail(errno);
}

void PendingFile::commit() {
  Descriptor file(temporary_, O_WRONLY);
  if (file.get() < 0 || fsync(file.get()) != 0 || !file.close()) fail(errno);
  if (rename(temporary_.c_str(), target_.c_str()) != 0) fail(errno);
}

void fail_to_write(const Path& path, int error) {
  const bool full = error == ENOSPC || error == EDQUOT || error == EFBIG;
  throw Error("cannot write {}: {}. {}, then run the same command again; finished work is kept", path.string(),
              describe(error == 0 ? EIO : error),
              full ? "The disk or quota is full: free some space" : "Check that folder and its permissions");
}

void make_folder(const Path& folder) {
  revalidate(folder);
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

void fail_to_read(const Path& path, int error) {
  const char* advice = error == ENOENT                     ? "check the path"
                       : error == EACCES || error == EPERM ? "check its permissions"
                       : error == EMFILE                   ? "raise 'ulimit -n'"
                                                           : "check that file and its disk, then try again";
  throw InputError("cannot read {}: {}; {}", path.string(), describe(error), advice);
}

void read_in_pieces(const Path& path, const std::function<void(std::string_view)>& take) {
  constexpr std::size_t kPieceBytes = 1 << 16;
  const Descriptor file(path, O_RDONLY | O_NONBLOCK);  // without O_NONBLOCK, opening a pipe waits for a writer
  if (file.get() < 0) fail_to_read(path, errno);
  if (!fs::is_regular_file(path))
    throw InputError("{} is not a regular file; save what it holds as one", path.string());
  std::string piece(kPieceBytes, '\0');
  while (const ssize_t got = read(file.get(), piece.data(), piece.size())) {
    if (got < 0) fail_to_read(path, errno);
    take({piece.data(), static_cast<std::size_t>(got)});
  }
}

std::string read_text(const Path& path) {
  std::string text;
  read_in_pieces(path, [&](std::string_view piece) { text += piece; });
  return text;
}

bool read_at(const Descriptor& file, std::uint64_t offset, std::span<std::byte> bytes) {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t got = pread(file.get(), &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (got < 0) throw std::system_error(errno, std::generic_category());
    if (got == 0) return false;
    done += static_cast<std::size_t>(got);
  }
  count_bytes_read(bytes.size());
  return true;
}

InputFile::InputFile(std::string path) : path_(std::move(path)), file_(path_, O_RDONLY | O_NONBLOCK) {
  if (file_.get() < 0) throw BadImage("cannot be opened: {}", describe(errno));
}

void InputFile::read(std::uint64_t offset, std::uint64_t size, Bytes& bytes) const {
  bytes.resize(size);
  read(offset, bytes);
}

void InputFile::read(std::uint64_t offset, std::span<std::byte> bytes) const try {
  if (!read_at(file_, offset, bytes)) throw BadImage("the file is cut short");
} catch (const std::system_error& error) {
  throw BadImage("cannot be read: {}", error.code().message());
}

void count_bytes_read(std::size_t bytes) { bytes_read_so_far += bytes; }

double bytes_read() { return static_cast<double>(bytes_read_so_far); }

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

std::vector<Path> stored_files(const Path& folder, std::string_view prefix, std::string_view ending) {
  revalidate(folder);
  std::vector<Path> files;
  std::error_code absent;
  for (const auto& item : fs::directory_iterator(folder, absent)) {
    if (item.path().extension() == ending && item.path().filename().string().starts_with(prefix)) {
      files.push_back(item.path());
    }
  }
  std::sort(files.begin(), files.end());
  return files;
}

bool is_temporary(const Path& path) { return path.extension() == kTemporary; }

std::vector<Path> temporaries_in(const Path& folder) { return stored_files(folder, "", kTemporary); }

void remove_temporaries(const Path& folder, std::chrono::seconds least_age) {
  const auto latest = fs::file_time_type::clock::now() - least_age;
  std::vector<Path> leftovers;
  for (const auto& item : fs::recursive_directory_iterator(folder)) {
    std::error_code gone;
    const bool old_enough = least_age.count() == 0 || item.last_write_time(gone) < latest;
    if (is_temporary(item.path()) && old_enough) leftovers.push_back(item.path());
  }
  for (const Path& leftover : leftovers) fs::remove(leftover);
}

}  // namespace imk::io

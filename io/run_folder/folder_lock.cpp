#include "io/run_folder/folder_lock.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <fstream>
#include <optional>

#include "io/error.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace fs = std::filesystem;
namespace {

using namespace std::chrono_literals;

constexpr const char* kLockName = ".imk-lock";
// The ranks of a killed launcher take about a second to notice and exit.
constexpr int kLockTries = 20;
constexpr auto kLockPause = 100ms;
constexpr auto kBeat = 2s, kLongestSilence = 12s;
constexpr auto kLongAgo = 5min;  // more than any two nodes' clocks differ

struct flock whole_file() {
  struct flock region {};
  region.l_type = F_WRLCK;
  return region;
}

Path made(Path folder) {
  make_folder(folder);
  return folder;
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

// The start time of a process on this node, which distinguishes it from a later process with the same ID. Empty if the
// process has ended.
std::string start_of(const std::string& process) {
  constexpr std::size_t kStateField = 1, kStartField = 20;  // after the program's name
  std::string line;
  std::getline(std::ifstream("/proc/" + process + "/stat"), line);
  const auto fields = split(line.substr(line.rfind(')') + 1), ' ');
  return fields.size() > kStartField && fields[kStateField] != "Z" ? fields[kStartField] : "";
}

// The inode distinguishes a lock file from a copy, such as one in a copied run folder.
std::string inode_of(const Path& file) {
  struct stat status {};
  stat(file.c_str(), &status);
  return std::to_string(status.st_ino);
}

// The fields of the lock file's one line. `beat` counts the holder's heartbeats.
struct Holder {
  std::string host, process, start, inode, beat;

  [[nodiscard]] bool is_local() const { return host == host_name(); }
  [[nodiscard]] bool runs_here() const { return is_local() && start_of(process) == start; }
};

// The file is reopened each time, since NFS checks for changes only on opening.
std::optional<Holder> holder_of(const Path& file) {
  Holder holder;
  std::ifstream line(file);
  line >> holder.host >> holder.process >> holder.start >> holder.inode >> holder.beat;
  return !line.fail() && holder.inode == inode_of(file) ? std::optional(holder) : std::nullopt;
}

auto age_of(const Path& file) { return fs::file_time_type::clock::now() - fs::last_write_time(file); }

}  // namespace

FolderLock::FolderLock(Path folder) : folder_(made(std::move(folder))), file_(folder_ / kLockName, O_RDWR | O_CREAT) {
  if (file_.get() < 0) fail_to_write(folder_ / kLockName, errno);
  take_kernel_lock();
  wait_for_previous_holder();
  write_heartbeat(0);
  heartbeat_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any sleep;
    for (std::uint64_t beat = 1; !sleep.wait_for(lock, stop, kBeat, [&] { return stop.stop_requested(); }); ++beat) {
      write_heartbeat(beat);
    }
  });
}

FolderLock::~FolderLock() {
  heartbeat_ = {};
  std::ignore = ftruncate(file_.get(), 0);  // if it fails, the next job only waits longer
}

void FolderLock::refuse(const std::string& where) const {
  throw InputError("{} is in use by another running imk job{}; wait for it to end, or choose another -o",
                   folder_.string(), where);
}

void FolderLock::take_kernel_lock() const {
  for (int tries = 0; tries < kLockTries; ++tries) {
    struct flock region = whole_file();
    if (fcntl(file_.get(), F_OFD_SETLK, &region) == 0 || (errno != EAGAIN && errno != EACCES)) return;
    std::this_thread::sleep_for(kLockPause);
  }
  refuse("");
}

// Returns once the holder that the lock file names has ended, or has stopped its heartbeat on another node. Throws if
// the holder is still running.
void FolderLock::wait_for_previous_holder() {
  const Path file = folder_ / kLockName;
  const auto first = holder_of(file);
  if (!first || (!first->is_local() && age_of(file) > kLongAgo)) return;
  const auto patience = first->is_local() ? kLockTries * kLockPause : kLongestSilence;
  for (auto waited = 0ms; waited < patience; waited += kLockPause) {
    const auto now = holder_of(file);
    if (!now || (now->is_local() && !now->runs_here())) return;
    if (!now->is_local() && now->beat != first->beat) refuse(" on " + now->host);
    std::this_thread::sleep_for(kLockPause);
  }
  if (first->is_local()) refuse("");
  abandoned_elsewhere_ = true;
}

// Errors are ignored: on a full disk the kernel's lock still holds, and the next write of a result reports the error.
void FolderLock::write_heartbeat(std::uint64_t beat) const {
  const std::string process = std::to_string(getpid());
  const std::string line =
      fmt::format("{} {} {} {} {}\n", host_name(), process, start_of(process), inode_of(folder_ / kLockName), beat);
  if (pwrite(file_.get(), line.data(), line.size(), 0) > 0 && beat > 0) fdatasync(file_.get());
}

// The file is closed first, since NFS would keep a deleted open file under another name.
void FolderLock::remove() {
  heartbeat_ = {};
  std::ignore = file_.close();
  std::error_code not_empty;
  fs::remove(folder_ / kLockName);
  fs::remove(folder_, not_empty);
}

bool FolderLock::is_held(const Path& folder) {
  const Descriptor file(folder / kLockName, O_RDONLY);
  struct flock region = whole_file();
  if (fcntl(file.get(), F_OFD_GETLK, &region) == 0 && region.l_type != F_UNLCK) return true;
  const auto holder = holder_of(folder / kLockName);
  return holder && (holder->is_local() ? holder->runs_here() : age_of(folder / kLockName) < kLongestSilence);
}

}  // namespace imk::io

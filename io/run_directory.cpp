#include "io/run_directory.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <thread>

#include "io/error.hpp"
#include "io/format.hpp"
#include "io/text.hpp"

namespace imk::io {
namespace fs = std::filesystem;
namespace {

constexpr const char* kLockName = ".imk-lock";
constexpr std::string_view kMarkerStart = "imk run folder, format version ";
// The ranks of a killed launcher take about a second to notice and go.
constexpr int kLockTries = 20;
constexpr std::chrono::milliseconds kLockPause(100);

struct flock whole_file() {
  struct flock region {};
  region.l_type = F_WRLCK;
  return region;
}

Path made(Path folder) {
  make_folder(folder);
  return folder;
}

std::string marker_text(int version, const std::string& digest) {
  return fmt::format("{}{}\noutputs {}\n", kMarkerStart, version, digest);
}

}  // namespace

FolderLock::FolderLock(Path folder) : folder_(made(std::move(folder))), file_(folder_ / kLockName, O_RDWR | O_CREAT) {
  if (file_.get() < 0) fail_to_write(folder_ / kLockName, errno);
  for (int tries = 0; tries < kLockTries; ++tries) {
    struct flock region = whole_file();
    effective_ = fcntl(file_.get(), F_OFD_SETLK, &region) == 0;
    if (effective_ || (errno != EAGAIN && errno != EACCES)) return;
    std::this_thread::sleep_for(kLockPause);
  }
  throw InputError("{} is in use by another running imk job; wait for it to end, or choose another -o",
                   folder_.string());
}

void FolderLock::remove() const {
  std::error_code not_empty;
  fs::remove(folder_ / kLockName);
  fs::remove(folder_, not_empty);
}

bool FolderLock::is_held(const Path& folder) {
  const Descriptor file(folder / kLockName, O_RDONLY);
  struct flock region = whole_file();
  return fcntl(file.get(), F_OFD_GETLK, &region) == 0 && region.l_type != F_UNLCK;
}

void RunDirectory::require_run() const {
  if (!fs::exists(marker())) {
    throw InputError("{} is not an imk run folder; start one with 'imk run CORPUS -o RUN' or 'imk extract'",
                     root_.string());
  }
  check_format_version(marker(), format_version());
}

int RunDirectory::format_version() const {
  if (!file_state(marker()).problem.empty()) return format_version_of("run");
  const std::string line = split(read_text(marker()), '\n')[0];
  return static_cast<int>(parse_number(line.substr(line.rfind(' ') + 1)).value_or(format_version_of("run")));
}

std::unique_ptr<FolderLock> RunDirectory::claim() const {
  if (!fs::exists(marker())) {
    const auto ours = [](const fs::directory_entry& item) { return is_temporary(item.path()); };
    if (fs::exists(root_) &&
        (!fs::is_directory(root_) || !std::all_of(fs::directory_iterator(root_), fs::directory_iterator(), ours))) {
      throw InputError("{} exists and is not an imk run folder, so it is left alone; give -o a new or empty folder",
                       root_.string());
    }
    write_text(marker(), marker_text(format_version(), "none"));
  }
  require_run();
  auto lock = std::make_unique<FolderLock>(root_);
  remove_temporaries(root_);
  return lock;
}

void RunDirectory::retire_stale_outputs(const std::string& digest) const {
  const std::string text = marker_text(format_version(), digest);
  if (read_text(marker()) == text) return;
  for (const Path& output : {results(), predictions(), details(), sweep(), model(), report(), figures()}) {
    fs::remove_all(output);
  }
  write_text(marker(), text);
}

}  // namespace imk::io

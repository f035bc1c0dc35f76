#pragma once

#include <thread>

#include "io/system/files.hpp"

namespace imk::io {

// Keeps other jobs out of a folder while the lock exists. The kernel releases the lock when a job is killed. Some file
// systems have no locks, or lock only within one node, so the lock file also names its holder, and the holder rewrites
// the file regularly as a heartbeat.
class FolderLock {
 public:
  // Creates the folder if it does not exist.
  explicit FolderLock(Path folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

  // Deletes the lock's file, and the folder if that leaves it empty.
  void remove();
  // Whether the previous holder was on another node, and is presumed dead only because its heartbeat stopped.
  [[nodiscard]] bool was_abandoned_elsewhere() const { return abandoned_elsewhere_; }
  static bool is_held(const Path& folder);

 private:
  void take_kernel_lock() const;
  void wait_for_previous_holder();
  void write_heartbeat(std::uint64_t beat) const;
  [[noreturn]] void refuse(const std::string& where) const;

  Path folder_;
  Descriptor file_;
  bool abandoned_elsewhere_ = false;
  std::jthread heartbeat_;
};

}  // namespace imk::io

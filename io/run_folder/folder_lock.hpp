#pragma once

#include <thread>

#include "io/system/files.hpp"

namespace imk::io {

// Keeps other jobs out of a folder for as long as it lives. The kernel lets go of it when a job is killed. Since some
// file systems have no locks, or lock within one node only, the lock's file also names its holder, who keeps rewriting
// it.
class FolderLock {
 public:
  // Makes the folder if need be.
  explicit FolderLock(Path folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

  // Deletes the lock's file, and the folder if that leaves it empty.
  void remove();
  // Whether the last holder was on another node, and is only taken to be gone because it fell silent.
  [[nodiscard]] bool was_abandoned_elsewhere() const { return abandoned_elsewhere_; }
  static bool is_held(const Path& folder);

 private:
  void take_kernel_lock() const;
  void outlast_holder();
  void sign(std::uint64_t beat) const;
  [[noreturn]] void refuse(const std::string& where) const;

  Path folder_;
  Descriptor file_;
  bool abandoned_elsewhere_ = false;
  std::jthread heartbeat_;
};

}  // namespace imk::io

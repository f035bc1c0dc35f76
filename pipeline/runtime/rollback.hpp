#pragma once

#include <map>

#include "io/system/files.hpp"

namespace imk {

// Restores small text files if the job fails. A job that was asked to stop has not failed, since it will resume.
class Rollback {
 public:
  // Files that do not exist yet are ignored.
  explicit Rollback(const std::vector<io::Path>& files);
  Rollback(const Rollback&) = delete;
  Rollback& operator=(const Rollback&) = delete;
  ~Rollback();

  // After this call, a failure restores nothing.
  void commit() { texts_.clear(); }

 private:
  std::map<io::Path, std::string> texts_;
};

}  // namespace imk

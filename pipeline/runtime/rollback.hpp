#pragma once

#include <map>

#include "io/system/files.hpp"

namespace imk {

// Puts small files back as they were if the job fails. A job that was asked to stop has not failed: it will resume.
class Rollback {
 public:
  // Files that are not there yet are left as the job leaves them.
  explicit Rollback(const std::vector<io::Path>& files);
  Rollback(const Rollback&) = delete;
  Rollback& operator=(const Rollback&) = delete;
  ~Rollback();

  // From now on, a failure changes nothing back.
  void commit() { texts_.clear(); }

 private:
  std::map<io::Path, std::string> texts_;
};

}  // namespace imk

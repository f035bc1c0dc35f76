#pragma once

#include "io/corpus/entry.hpp"

namespace imk::io {

// --include and --exclude. A glob matches a file if it matches any tail of its path, or a folder on the way to it.
struct FileFilter {
  std::vector<std::string> include, exclude;

  [[nodiscard]] bool asks_for(const Entry& entry) const;
  [[nodiscard]] bool excludes(const Entry& entry) const;
  [[nodiscard]] bool takes(const Entry& entry) const {
    return (include.empty() || asks_for(entry)) && !excludes(entry);
  }
};

bool matches(const std::string& glob, const Entry& entry);

}  // namespace imk::io

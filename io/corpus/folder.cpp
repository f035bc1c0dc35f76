#include "io/corpus/folder.hpp"

#include <algorithm>
#include <utility>

#include "io/corpus/names.hpp"
#include "io/error.hpp"

namespace imk::io {
namespace fs = std::filesystem;
namespace {

bool leads_back(const Path& root, const Path& link) {
  for (Path above = link; !above.empty();) {
    above = above.parent_path();
    if (fs::equivalent(root / above, root / link)) return true;
  }
  return false;
}

}  // namespace

Entries read_folder(const Entry& folder) {
  const Path root = folder.file;
  std::error_code error;
  const fs::directory_iterator items(root / folder.path, error);
  if (error) {
    throw InputError("cannot list {}: {}; fix its permissions or move it out of the corpus",
                     (root / folder.path).string(), error.message());
  }
  Entries found;
  for (const auto& item : items) {
    const std::string name = item.path().filename(), path = folder.path + name;
    if (is_clutter(name)) continue;
    if (!item.is_directory(error)) {
      found.push_back({.path = path, .file = root / path});
    } else if (!item.is_symlink() || !leads_back(root, path)) {
      found.push_back({.path = path + "/", .file = root});
    }
  }
  return found;
}

Entries list_folder(const Path& root, const Spread& spread) {
  Entries files;
  for (Entries level{{.file = root}}; !level.empty();) {
    for (Entry& found : spread(Lookup::kFolder, std::exchange(level, {}))) {
      (found.path.ends_with('/') ? level : files).push_back(std::move(found));
    }
  }
  std::sort(files.begin(), files.end(), [](const Entry& a, const Entry& b) { return a.path < b.path; });
  return spread(Lookup::kFile, std::move(files));
}

}  // namespace imk::io

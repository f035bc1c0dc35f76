#include "io/corpus/folder.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <utility>

#include "io/corpus/names.hpp"
#include "io/error.hpp"
#include "io/hash.hpp"
#include "io/text.hpp"

namespace imk::io {
namespace fs = std::filesystem;
namespace {

constexpr std::uint64_t kLinked = 1;  // the size of a folder's entry, if a link leads to it

bool by_path(const Entry& a, const Entry& b) { return a.path < b.path; }

std::uint64_t identity_of(const Path& folder) {
  struct stat status {};
  stat(folder.c_str(), &status);
  return Key().with(status.st_dev, status.st_ino).value();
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
    } else {
      found.push_back(
          {.path = path + "/", .file = root, .size = item.is_symlink() ? kLinked : 0, .stamp = identity_of(item)});
    }
  }
  return found;
}

// Links wait until no real folder is left, so that a folder goes by its own name if it has one here.
Entries list_folder(const Path& root, const Spread& spread, const Notify& notify) {
  Entries files, links;
  std::set<std::uint64_t> visited{identity_of(root)};
  std::vector<std::string> repeats;
  for (Entries level{{.file = root}}; !level.empty();) {
    Entries folders;
    for (Entry& found : spread(Lookup::kFolder, std::exchange(level, {}))) {
      Entries& kind = !found.path.ends_with('/') ? files : found.size == kLinked ? links : folders;
      kind.push_back(std::move(found));
    }
    while (level.empty() && !(folders.empty() && links.empty())) {
      if (folders.empty()) folders.swap(links);
      std::sort(folders.begin(), folders.end(), by_path);
      for (Entry& folder : std::exchange(folders, {})) {
        if (visited.insert(folder.stamp).second) {
          level.push_back(std::move(folder));
        } else {
          repeats.push_back(folder.path);
        }
      }
    }
  }
  if (!repeats.empty())
    notify(fmt::format("{}: ignoring links to folders that are read already: {}", root.string(), some_of(repeats)));
  std::sort(files.begin(), files.end(), by_path);
  return spread(Lookup::kFile, std::move(files));
}

}  // namespace imk::io

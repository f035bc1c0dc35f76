#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <utility>

#include "io/corpus/names.hpp"
#include "io/corpus/sources.hpp"
#include "io/error.hpp"
#include "io/hash.hpp"
#include "io/run_folder/run_directory.hpp"
#include "io/text/text.hpp"
#include "mpi/communicator/tables.hpp"

namespace imk::io {
namespace fs = std::filesystem;
namespace {

constexpr std::uint64_t kLinked = 1;  // stands in the `size` of a folder's entry if the folder is a symbolic link

std::uint64_t identity_of(const Path& folder) {
  struct stat status {};
  stat(folder.c_str(), &status);
  return Key().with(status.st_dev, status.st_ino).value();
}

// The files and subfolders directly in `folder.file`/`folder.path`, except clutter and run folders. A subfolder's path
// ends in a slash, and its `stamp` is its `identity_of`.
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
    } else if (!RunDirectory(item).exists()) {
      found.push_back(
          {.path = path + "/", .file = root, .size = item.is_symlink() ? kLinked : 0, .stamp = identity_of(item)});
    }
  }
  return found;
}

// A breadth-first walk that visits each folder once. Links wait until no real folder is left, so that a folder inside
// the corpus goes by its real name.
struct Walk {
  // The folders to read next: the unvisited ones among `found`, or if there are none, among the waiting links.
  Entries next_level(Entries found) {
    Entries folders, level;
    for (Entry& folder : found) (folder.size == kLinked ? links : folders).push_back(std::move(folder));
    while (level.empty() && !(folders.empty() && links.empty())) {
      if (folders.empty()) folders.swap(links);
      std::ranges::sort(folders, {}, &Entry::path);
      for (Entry& folder : std::exchange(folders, {})) {
        if (visited.insert(folder.stamp).second) {
          level.push_back(std::move(folder));
        } else {
          repeats.push_back(folder.path);
        }
      }
    }
    return level;
  }

  std::set<std::uint64_t> visited;
  Entries links;
  std::vector<std::string> repeats;
};

}  // namespace

Entries list_folder(mpi::Communicator& world, const Path& root, const Notify& notify) {
  Walk walk;  // used on the root only
  Entries files;
  Entries level = walk.next_level(world.is_root() ? Entries{{.file = root, .stamp = identity_of(root)}} : Entries());
  while (number_entries(world, level) > 0) {
    Entries folders;
    for (Entry& found : list_each(world, rebalance(world, std::move(level)), read_folder)) {
      (found.path.ends_with('/') ? folders : files).push_back(std::move(found));
    }
    level = walk.next_level(world.gather(std::move(folders)));
  }
  if (!walk.repeats.empty()) {
    notify(
        fmt::format("{}: ignoring links to folders that are read already: {}", root.string(), some_of(walk.repeats)));
  }
  files = mpi::sample_sort(world, std::move(files), &Entry::path);
  number_entries(world, files);
  stat_files(world, files);
  return files;
}

}  // namespace imk::io

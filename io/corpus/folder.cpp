#include "io/corpus/folder.hpp"

#include <algorithm>

#include "io/corpus/names.hpp"
#include "io/error.hpp"

namespace imk::io {
namespace fs = std::filesystem;
namespace {

// Paths from the root.
struct Contents {
  std::vector<std::string> files, folders;
};

bool leads_back(const Path& root, const Path& link) {
  for (Path above = link; !above.empty();) {
    above = above.parent_path();
    if (fs::equivalent(root / above, root / link)) return true;
  }
  return false;
}

void read_folder(const Path& root, const Path& folder, Contents& contents) {
  std::error_code error;
  const fs::directory_iterator items(root / folder, error);
  if (error) {
    throw InputError("cannot list {}: {}; fix its permissions or move it out of the corpus", (root / folder).string(),
                     error.message());
  }
  for (const auto& item : items) {
    const Path name = item.path().filename();
    if (is_clutter(name.string())) continue;
    if (!item.is_directory(error)) {
      contents.files.push_back(folder / name);
    } else if (!item.is_symlink() || !leads_back(root, folder / name)) {
      contents.folders.push_back(folder / name);
    }
  }
}

}  // namespace

Entries list_folder(const Path& root, const Spread& spread) {
  Contents top;
  read_folder(root, "", top);
  std::sort(top.folders.begin(), top.folders.end());
  // A part for each top folder, and a last one for the files beside them.
  Entries entries = spread(top.folders.size() + 1, [&](std::size_t part) {
    Contents found = part < top.folders.size() ? Contents{{}, {top.folders[part]}} : Contents{top.files, {}};
    while (!found.folders.empty()) {
      const std::string folder = std::move(found.folders.back());
      found.folders.pop_back();
      read_folder(root, folder, found);
    }
    Entries listed;
    for (const auto& path : found.files) listed.push_back(file_entry(root / path, path));
    return listed;
  });
  std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) { return a.path < b.path; });
  return entries;
}

}  // namespace imk::io

#include "io/corpus/corpus.hpp"

#include <algorithm>
#include <set>

#include "io/corpus/descriptor_sets.hpp"
#include "io/corpus/folder.hpp"
#include "io/corpus/labels.hpp"
#include "io/corpus/names.hpp"
#include "io/corpus/tar_shards.hpp"
#include "io/error.hpp"
#include "io/text.hpp"

namespace imk::io {
namespace fs = std::filesystem;
namespace {

Entries list_manifest(const Path& file, const CorpusSource& source, const Spread& spread, const Notify& notify) {
  Entries rows = read_sheet(file, source.columns, source.needs_labels && source.labels.empty(), notify);
  const Path root = source.image_root.empty() ? file.parent_path() : Path(source.image_root);
  for (Entry& row : rows) row.file = root / with_slashes(row.path);
  return spread(Lookup::kFile, std::move(rows));
}

// A folder's images, or if it has none, those of its tars.
Entries list_any_folder(const Path& root, const Spread& spread, const Notify& notify) {
  Entries files = list_folder(root, spread);
  const bool loose = std::any_of(files.begin(), files.end(), [](const Entry& e) { return is_image_name(e.path); });
  std::vector<std::string> ignored;
  std::erase_if(files, [&](const Entry& entry) {
    const bool wanted = loose ? is_image_name(entry.path) : is_tar_name(entry.path);
    if (!wanted) ignored.push_back(entry.path);
    return !wanted;
  });
  if (!ignored.empty()) {
    notify(fmt::format("{}: ignoring files that are not images: {}", root.string(), some_of(ignored)));
  }
  if (!loose) return list_tar_shards(files, spread, notify);
  std::vector<std::string_view> paths;
  paths.reserve(files.size());
  for (const Entry& entry : files) paths.emplace_back(entry.path);
  label_by_folder(files, paths, notify);
  return files;
}

Entries list_one(const Path& path, const CorpusSource& source, const Spread& spread, const Notify& notify) {
  const Path absolute = fs::absolute(path);
  const std::string extension = lowercase(path.extension().string());
  if (fs::is_directory(path)) {
    Entries entries = list_any_folder(absolute, spread, notify);
    if (source.paths.size() > 1) {
      for (Entry& entry : entries) entry.path = path / entry.path;
    }
    return entries;
  }
  if (is_image_name(extension)) return {file_entry(absolute, path)};
  if (!fs::exists(path)) throw InputError("{}: no such file or folder; check the path", path.string());
  if (extension == ".h5" || extension == ".hdf5" || extension == ".hdf") {
    if (source.paths.size() > 1) throw InputError("{}: give a descriptor file on its own", path.string());
    return list_descriptor_sets(absolute, source.needs_labels && source.labels.empty());
  }
  if (extension == ".xlsx" || extension == ".xls" || extension == ".ods" || extension == ".zip") {
    throw InputError("{}: imk cannot read {} files; save a sheet as CSV, or unpack an archive", path.string(),
                     extension);
  }
  return list_manifest(absolute, source, spread, notify);
}

// Tars given one by one go by their file names, unless two share one.
Entries tar_files(const std::vector<std::string>& paths) {
  Entries tars;
  std::set<std::string> names;
  for (const Path path : paths) {
    if (!is_tar_name(path.string()) || fs::is_directory(path)) continue;
    tars.push_back(file_entry(fs::absolute(path), path.filename()));
    names.insert(path.filename());
  }
  if (names.size() < tars.size()) {
    for (Entry& tar : tars) tar.path = Path(tar.file).parent_path().filename() / tar.path;
  }
  std::sort(tars.begin(), tars.end(), [](const Entry& a, const Entry& b) { return a.path < b.path; });
  return tars;
}

}  // namespace

Entries list_corpus(const CorpusSource& source, const Spread& spread, const Notify& notify) {
  const Entries tars = tar_files(source.paths);
  Entries entries = tars.empty() ? Entries() : list_tar_shards(tars, spread, notify);
  for (const std::string& path : source.paths) {
    if (is_tar_name(path) && !fs::is_directory(path)) continue;
    Entries more = list_one(path, source, spread, notify);
    if (entries.empty()) entries.swap(more);
    std::move(more.begin(), more.end(), std::back_inserter(entries));
  }
  if (entries.empty()) {
    throw InputError(
        "{} holds no images; give a folder with a subfolder of images for each class, a CSV manifest, or "
        "tar shards",
        some_of(source.paths));
  }
  if (!source.labels.empty()) join_labels(entries, source.labels, source.columns, notify);
  return entries;
}

Entries look_up(Lookup lookup, const Entry& seed) {
  if (lookup == Lookup::kFile) return {with_file_state(seed)};
  return lookup == Lookup::kFolder ? read_folder(seed) : list_tar(seed);
}

}  // namespace imk::io

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "io/corpus/names.hpp"
#include "io/corpus/sources.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace {

// Finds files by other spellings of their names. It lists each folder once.
class Spellings {
 public:
  // The files that `relative` may stand for.
  std::vector<Path> files_for(const Path& root, const Path& relative) {
    std::vector<Path> found{root};
    for (const Path& part : relative.lexically_normal()) {
      std::vector<Path> below;
      for (const Path& folder : found) {
        std::vector<Path> items = part == "/" || part == ".." ? std::vector{folder / part} : named(folder, part);
        std::ranges::move(items, std::back_inserter(below));
      }
      found = std::move(below);
    }
    return found;
  }

  // Like `files_for`, but if that finds nothing, the inputs with another extension that are not among the `listed`
  // files.
  std::vector<Path> files_like(const Path& root, const Path& relative, const std::unordered_set<std::string>& listed) {
    std::vector<Path> found = files_for(root, relative);
    if (!found.empty()) return found;
    found = files_for(root, without_picture_extension(relative.native()));
    std::erase_if(found, [&](const Path& file) { return listed.contains(file) || !is_input_name(file.native()); });
    return found;
  }

 private:
  using Names = std::unordered_multimap<std::string, std::string>;  // from a spelling to the name itself

  std::vector<Path> named(const Path& folder, const std::string& written) {
    const auto [cached, fresh] = folders_.try_emplace(folder);
    if (fresh) cached->second = names_in(folder);
    const std::string spelling = composed(written);
    std::vector<Path> whole_names, stems;
    for (auto [item, end] = cached->second.equal_range(spelling); item != end; ++item) {
      (composed(item->second) == spelling ? whole_names : stems).push_back(folder / item->second);
    }
    std::vector<Path> files = whole_names.empty() ? stems : whole_names;
    // A name without its extension means an image rather than an array, and a set rather than a pickle.
    for (const auto is_preferred : {is_image_name, is_set_name}) {
      const auto is_other = [&](const Path& file) { return !is_preferred(file.native()); };
      if (!std::ranges::all_of(files, is_other)) std::erase_if(files, is_other);
    }
    std::sort(files.begin(), files.end());
    return files;
  }

  static Names names_in(const Path& folder) {
    Names names;
    std::error_code absent;
    for (const auto& item : std::filesystem::directory_iterator(folder, absent)) {
      const std::string name = item.path().filename(), spelling = composed(name);
      names.emplace(spelling, name);
      if (is_input_name(name)) names.emplace(without_extension(spelling), name);
    }
    return names;
  }

  std::map<Path, Names> folders_;
};

Path without_folders(const std::string& written, std::size_t count) {
  if (count == 0) return with_slashes(written);
  const auto parts = split(Path(with_slashes(written)).lexically_normal().relative_path().string(), '/');
  return join({parts.begin() + static_cast<std::ptrdiff_t>(std::min(count, parts.size() - 1)), parts.end()}, "/");
}

// The fewest leading folders to drop from every path so that most of a sample of rows are found; 0 if none helps.
std::size_t surplus_folders(const Entries& rows, const Path& root, Spellings& spellings) {
  constexpr std::size_t kTriedRows = 20, kMostFolders = 16;
  const std::size_t step = std::max<std::size_t>(1, rows.size() / kTriedRows);
  for (std::size_t count = 0; count <= kMostFolders; ++count) {
    std::size_t tried = 0, found = 0;
    for (std::size_t r = 0; r < rows.size(); r += step, ++tried) {
      found += spellings.files_like(root, without_folders(rows[r].path, count), {}).empty() ? 0 : 1;
    }
    if (count == 0 ? found > 0 : 2 * found > tried) return count;
  }
  return 0;
}

// Leaving out folders that tell two rows apart would give one image both of their labels.
bool stay_apart(const Entries& rows, std::size_t surplus) {
  std::unordered_map<std::string, std::string_view> written;
  return std::ranges::all_of(rows, [&](const Entry& row) {
    return written.try_emplace(without_folders(row.path, surplus), row.path).first->second == row.path;
  });
}

constexpr const char* kRespelt = "found by another spelling";  // a row's `problem` until the new file is checked

bool lost(const Entry& row) { return !row.problem.empty(); }

// Looks for other spellings of the paths that were not found. `rows` must be the whole manifest.
void find_lost_files(Entries& rows, const Path& root, const Notify& notify) {
  if (rows.empty()) return;
  Spellings spellings;
  std::size_t surplus = std::ranges::all_of(rows, lost) ? surplus_folders(rows, root, spellings) : 0;
  if (surplus > 0 && !stay_apart(rows, surplus)) surplus = 0;
  if (surplus > 0) {
    notify(fmt::format("no path of the manifest lies below {}, so they are shortened: {} is taken for {}",
                       root.string(), rows[0].path, (root / without_folders(rows[0].path, surplus)).string()));
  }
  std::unordered_set<std::string> listed;
  for (const Entry& row : rows) listed.insert(root / without_folders(row.path, surplus).lexically_normal());
  for (Entry& row : rows) {
    if (!lost(row)) continue;
    const auto files = spellings.files_like(root, without_folders(row.path, surplus), listed);
    if (files.size() > 1) {
      row.problem = fmt::format("it could be {} or {}; write its extension", files[0].filename().string(),
                                files[1].filename().string());
    } else if (files.size() == 1) {
      row.file = files[0];
      row.problem = kRespelt;
    }
  }
}

}  // namespace

Entries find_files(mpi::Communicator& world, Entries rows, const Path& root, const Notify& notify) {
  number_entries(world, rows);
  rows = rebalance(world, std::move(rows));
  for (Entry& row : rows) {
    row.file = root / with_slashes(row.path);
    if (!is_pickle_name(row.file)) continue;
    const Path converted = Path(row.file).replace_extension(".npy");
    if (file_state(converted).problem.empty()) row.file = converted;
  }
  stat_files(world, rows);
  if (!world.allreduce_or(std::ranges::any_of(rows, lost))) return rows;
  world.alltoall_and_back(rows, mpi::Communicator::to_root<Entry>,
                          [&](Entries& all) { find_lost_files(all, root, notify); });
  world.for_each("listing", rows.size(), [&](std::size_t r) {
    if (rows[r].problem == kRespelt) rows[r] = with_file_state(rows[r]);
    if (std::error_code absent; lost(rows[r]) && std::filesystem::is_directory(rows[r].file, absent)) {
      rows[r].problem =
          "not a regular file, but a folder; give the folder above it as the corpus, and this as --labels";
    }
  });
  return rows;
}

}  // namespace imk::io

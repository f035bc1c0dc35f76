#include "io/corpus/found_inputs.hpp"

#include <algorithm>

#include "io/corpus/label_sheets.hpp"
#include "io/corpus/labels.hpp"
#include "io/corpus/masks.hpp"
#include "io/corpus/missing_labels.hpp"
#include "io/corpus/names.hpp"
#include "io/corpus/set_listing.hpp"
#include "io/corpus/sources.hpp"
#include "io/error.hpp"
#include "io/sets/set_file.hpp"
#include "io/system/foreign_format.hpp"
#include "io/text/csv.hpp"
#include "io/text/examples.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace fs = std::filesystem;
namespace {

constexpr const char* kWhatToGive =
    "give a folder with a subfolder of images or sets for each class, a CSV manifest, tar or zip archives, or "
    "descriptors in an .h5 file";

// Each path relative to the deepest folder above all of them, which keeps the components that tell the paths apart.
std::vector<std::string> distinct_names(const std::vector<std::string>& paths) {
  std::vector<Path> whole;
  whole.reserve(paths.size());
  for (const std::string& path : paths) whole.push_back((fs::absolute(path) / "").lexically_normal().parent_path());
  Path shared = whole[0].parent_path();
  const auto lies_below = [&](const Path& path) {
    return path != shared && path.string().starts_with((shared / "").string());
  };
  while (shared.has_relative_path() && !std::all_of(whole.begin(), whole.end(), lies_below))
    shared = shared.parent_path();
  std::vector<std::string> names;
  names.reserve(paths.size());
  for (const Path& path : whole) names.push_back(composed(path.lexically_relative(shared)));
  return names;
}

// Archives that are arguments go by their file names, preceded by their folders' names if two file names are equal.
Entries archive_files(const std::vector<std::string>& paths) {
  Entries archives;
  std::set<std::string> names;
  for (const Path path : paths) {
    archives.push_back({.path = path.filename(), .file = fs::absolute(path)});
    names.insert(path.filename());
  }
  if (names.size() < archives.size()) {
    for (Entry& archive : archives) archive.path = Path(archive.file).parent_path().filename() / archive.path;
  }
  std::ranges::sort(archives, {}, &Entry::path);
  return archives;
}

void refuse_foreign_file(const Path& path) {
  constexpr std::uint64_t kSignatureBytes = 512;
  const std::string extension = lowercase(path.extension().string());
  if (extension == ".xlsx" || extension == ".xls" || extension == ".ods") {
    throw InputError("{}: imk cannot read {} files; save the sheet as CSV", path.string(), extension);
  }
  Bytes start;
  InputFile(path).read(0, std::min(kSignatureBytes, file_state(path).size), start);
  const std::string format = foreign_format({reinterpret_cast<const char*>(start.data()), start.size()});
  if (!format.empty())
    throw InputError("{} is {}, which imk cannot read as a corpus; {}", path.string(), format, kWhatToGive);
}

enum class ArgumentKind { kArchive, kFolder, kInput, kDescriptors, kManifest };

// `alone` says that `path` is the only argument. Throws InputError for a path of no ArgumentKind.
ArgumentKind kind_of(const Path& path, bool alone, bool for_training) {
  const std::string extension = lowercase(path.extension().string());
  if (fs::is_directory(path)) return ArgumentKind::kFolder;
  if (is_archive_name(path.native())) return ArgumentKind::kArchive;
  if (is_image_name(extension)) return ArgumentKind::kInput;
  if (!fs::exists(path)) throw InputError("{}: no such file or folder; check the path", path.string());
  if (!fs::is_regular_file(path)) {
    throw InputError("{} is a pipe or a device, which imk cannot read twice; {}", path.string(), kWhatToGive);
  }
  if (is_pickle_name(extension)) return ArgumentKind::kInput;
  if (is_npy_name(extension)) {
    if (!alone || !for_training) return ArgumentKind::kInput;
  } else if (is_set_name(extension)) {
    if (holds_one_set(path)) return ArgumentKind::kInput;
    if (!alone) throw InputError("{}: give a descriptor file on its own", path.string());
    return ArgumentKind::kDescriptors;
  }
  refuse_foreign_file(path);
  return ArgumentKind::kManifest;
}

// Finds and filters the inputs of each argument. All ranks take the same steps, each with its part of the entries.
class InputFinder {
 public:
  InputFinder(mpi::Communicator& world, const CorpusSource& source, const Notify& notify)
      : world_(world),
        source_(source),
        notify_(notify),
        paths_(world.broadcast_result([&] { return expanded(source.paths); })) {}

  FoundInputs find() {
    std::vector<ArgumentKind> kinds;
    std::vector<std::string> archives, manifests;
    for (std::size_t i = 0; world_.is_root() && i < paths_.size(); ++i) {
      kinds.push_back(kind_of(paths_[i], paths_.size() == 1, source_.needs_labels));
      if (kinds.back() == ArgumentKind::kArchive) archives.push_back(paths_[i]);
      if (kinds.back() == ArgumentKind::kManifest) manifests.push_back(paths_[i]);
    }
    if (world_.is_root()) found_.label_sheets = read_label_sheets(source_, manifests, notify_);
    named_files_ = scatter_named_files(world_, found_.label_sheets);
    const auto names = world_.broadcast_result([&] { return distinct_names(paths_); });
    world_.broadcast(kinds);
    if (world_.allreduce_or(!archives.empty())) add_archives(with_states(archive_files(archives)), {});
    Entries images;  // consecutive arguments that are single files are added together
    for (std::size_t i = 0; i < paths_.size(); ++i) {
      const Path path = paths_[i];
      const auto top =
          paths_.size() > 1 ? std::vector{Step{.name = names[i], .is_container = true}} : std::vector<Step>();
      if (kinds[i] == ArgumentKind::kFolder) add_folder(path, top);
      if (kinds[i] == ArgumentKind::kManifest) add_manifest(fs::absolute(path), top);
      if (kinds[i] == ArgumentKind::kDescriptors) add_descriptor_sets(fs::absolute(path));
      if (kinds[i] != ArgumentKind::kInput) continue;
      if (world_.is_root()) images.push_back({.path = path, .file = fs::absolute(path)});
      const bool more_follow = i + 1 < kinds.size() && kinds[i + 1] == ArgumentKind::kInput;
      if (!more_follow) add_without_locations(with_states(std::exchange(images, {})), "files");
    }
    check_what_was_found();
    return std::move(found_);
  }

 private:
  [[nodiscard]] bool needs_own_labels() const { return source_.needs_labels && source_.labels.empty(); }

  // Distributes the root's files over the ranks, which read their sizes and stamps.
  Entries with_states(Entries files) {
    number_entries(world_, files);
    files = rebalance(world_, std::move(files));
    stat_files(world_, files);
    return files;
  }

  void check_what_was_found() const {
    const FileFilter& filter = source_.filter;
    for (const auto& [option, globs] : {std::pair("--include", filter.include), {"--exclude", filter.exclude}}) {
      for (const std::string& glob : globs) {
        if (!world_.allreduce_or(matched_globs_.contains(glob)))
          notify_(fmt::format("{} '{}' matches no image", option, glob));
      }
    }
    if (found_.count > 0) return;
    if (world_.allreduce_or(!found_.filtered_hashes.empty())) {
      throw InputError("--include and --exclude leave nothing of {}; change them", some_of(source_.paths));
    }
    throw InputError("{} holds no images{}; {}", some_of(source_.paths),
                     ignored_.empty() ? "" : ", only files such as " + ignored_, kWhatToGive);
  }

  // Applies --include and --exclude. Archives are only ever excluded, since --include is about the images in them.
  void filter(Entries& files, bool are_archives = false) {
    const FileFilter& filter = source_.filter;
    for (const auto* globs : {&filter.include, &filter.exclude}) {
      for (const std::string& glob : *globs) {
        if (std::ranges::any_of(files, [&](const Entry& file) { return matches(glob, file); }))
          matched_globs_.insert(glob);
      }
    }
    std::erase_if(files, [&](const Entry& file) {
      const bool is_left_out = are_archives ? filter.excludes(file) : !filter.takes(file);
      if (is_left_out) found_.filtered_hashes.push_back({hash_of_name(file.path), true});
      return is_left_out;
    });
  }

  void add_descriptor_sets(const Path& file) {
    found_.label_sources.insert("/labels");
    const bool several_labels = source_.columns.several_labels;
    const bool needs_labels = needs_own_labels() && !source_.columns.with_unlabelled;
    add_without_locations(
        world_.is_root() ? list_descriptor_sets(file, needs_labels, several_labels, notify_) : Entries(),
        "descriptor sets");
  }

  void add_manifest(const Path& file, const std::vector<Step>& top) {
    const Path root = source_.image_root.empty() ? file.parent_path() : Path(source_.image_root);
    found_.sheets.push_back(file);
    Entries rows;
    if (world_.is_root()) rows = read_sheet(file, source_.columns, source_.use_of_manifests(), notify_).rows;
    rows = find_files(world_, std::move(rows), root, notify_);
    filter(rows);
    for (Entry& row : rows) {
      if (row.label.empty()) row.label = kLeftUnlabelled;
    }
    found_.locations.push_back({top, found_.entries.size(), found_.entries.size() + rows.size()});
    found_.has_label_column = true;
    found_.label_sources.insert("the manifest");
    append(std::move(rows), kInManifest);
  }

  // Adds the folder's images or sets; or else its tars; or else its zips. In training, pictures that lie directly in a
  // folder of tars, with no metadata file, are ignored.
  void add_folder(const Path& path, const std::vector<Step>& top) {
    constexpr std::size_t kArraysBesideAnArchive = 4;  // at most; such arrays may be the archive's embeddings
    const Path root = fs::absolute(path);
    Entries files = list_folder(world_, root, notify_);
    const auto count = [&](const auto& test) {
      const auto passes = [&](const Entry& file) { return test(file.path) && !source_.filter.excludes(file); };
      return world_.allreduce_sum(std::ranges::count_if(files, passes));
    };
    const auto any = [&](const auto& test) { return count(test) > 0; };
    const auto in_a_class = [](const std::string& name) {
      return is_image_name(name) && name.find('/') != std::string::npos;
    };
    const bool ignores_pictures = needs_own_labels() && any(is_tar_name) && !any(in_a_class) && !any(is_metadata_name);
    const auto is_array_name = [](const std::string& name) { return is_set_name(name) || is_pickle_name(name); };
    const bool mostly_arrays = count(is_array_name) > kArraysBesideAnArchive * count(is_archive_name);
    const bool has_loose_files = (any(is_image_name) && !ignores_pictures) || mostly_arrays;
    const auto wanted = has_loose_files ? is_input_name : any(is_tar_name) ? is_tar_name : is_archive_name;

    Entries sheets;
    Examples ignored;
    std::erase_if(files, [&](const Entry& file) {
      if (std::ranges::count(source_.labels, file.file) > 0) return true;
      if (has_loose_files && is_metadata_name(file.path) && !source_.filter.excludes(file)) {
        sheets.push_back(file);
      } else if (!wanted(file.path)) {
        ignored.add(file.number, file.path);
      }
      return !wanted(file.path);
    });
    ignored.allgather(world_);
    if (ignored.count() > 0) {
      const char* kind = has_loose_files || !world_.allreduce_or(!files.empty()) ? "images" : "archives";
      notify_(fmt::format("{}: ignoring files that are not {}: {}", root.string(), kind, ignored.text()));
      ignored_ = ignored.text(2);
    }
    std::vector<MetadataFile> metadata;
    for (const Entry& sheet : world_.allgather(std::move(sheets))) {
      found_.sheets.push_back(sheet.file);
      metadata.push_back({sheet.path, sheet.file, world_.is_root() ? read_sheet_bytes(sheet.file) : ""});
    }

    const std::size_t first = found_.entries.size();
    if (has_loose_files) {
      found_.note_unmatched(
          apply_metadata(world_, files, std::move(metadata), source_.columns, source_.use_of_metadata(), notify_));
      add_with_locations(std::move(files), /*in_archives=*/false, top, "folders");
    } else {
      add_archives(std::move(files), top);
    }
    if (paths_.size() == 1) return;
    for (Entry& entry : std::span(found_.entries).subspan(first)) entry.path = path / entry.path;
  }

  void add_archives(Entries archives, const std::vector<Step>& top) {
    filter(archives, /*are_archives=*/true);
    const std::string kind = counted(number_entries(world_, archives), "archive");
    const auto list = [&](const Entry& archive) { return list_archive(archive, source_); };
    Entries members = list_each(world_, rebalance(world_, std::move(archives)), list);
    std::set<std::string> warnings;
    for (const Entry& entry : members) {
      if (entry.file.empty()) warnings.insert(entry.problem);
    }
    std::erase_if(members, [](const Entry& entry) { return entry.file.empty(); });
    for (const std::string& warning : mpi::set_union(world_, warnings)) notify_(warning);
    add_with_locations(std::move(members), /*in_archives=*/true, top, kind);
  }

  // Adds inputs of folders or archives, whose paths may give their classes and split.
  void add_with_locations(Entries more, bool in_archives, const std::vector<Step>& top, const std::string& kind) {
    filter(more);
    mark_named_files(world_, named_files_, more);
    leave_out_companions(world_, more, notify_);
    leave_out_masks(world_, more, source_.filter, notify_);
    if (in_archives && source_.reads_own_labels()) mark_samples_without_labels(world_, more);
    if (any_entry_has(world_, more, &Entry::label)) {
      found_.has_label_column = true;
      found_.label_sources.insert(in_archives ? "samples' .cls, .json or metadata files" : "metadata files");
    }
    const std::size_t first = found_.entries.size();
    append(std::move(more), kind);
    add_locations(found_.entries, first, in_archives, top, found_.locations);
  }

  // Adds inputs whose paths are not interpreted.
  void add_without_locations(Entries more, const std::string& kind) {
    filter(more);
    append(std::move(more), kind);
  }

  void append(Entries more, const std::string& kind) {
    found_.kinds.insert(kind);
    found_.count = number_entries(world_, more, found_.count);
    if (found_.entries.empty()) return found_.entries.swap(more);
    std::move(more.begin(), more.end(), std::back_inserter(found_.entries));
  }

  mpi::Communicator& world_;
  const CorpusSource& source_;
  const Notify& notify_;
  std::vector<std::string> paths_;

  FoundInputs found_;
  std::vector<std::string> named_files_;
  std::string ignored_;  // a few of the ignored files, for a message
  std::set<std::string> matched_globs_;
};

}  // namespace

void FoundInputs::note_unmatched(Entries rows) {
  std::erase_if(rows, [](const Entry& row) { return row.bag.empty(); });
  std::ranges::move(rows, std::back_inserter(unmatched_members));
}

FoundInputs find_inputs(mpi::Communicator& world, const CorpusSource& source, const Notify& notify) {
  return InputFinder(world, source, notify).find();
}

}  // namespace imk::io

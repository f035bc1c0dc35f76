#include "io/corpus/corpus.hpp"

#include <algorithm>
#include <set>

#include "io/corpus/archive_listing.hpp"
#include "io/corpus/descriptor_sets.hpp"
#include "io/corpus/folder.hpp"
#include "io/corpus/label_lists.hpp"
#include "io/corpus/labels.hpp"
#include "io/corpus/layout.hpp"
#include "io/corpus/manifest.hpp"
#include "io/corpus/masks.hpp"
#include "io/corpus/missing_labels.hpp"
#include "io/corpus/names.hpp"
#include "io/corpus/sample_labels.hpp"
#include "io/csv.hpp"
#include "io/error.hpp"
#include "io/signatures.hpp"
#include "io/text.hpp"

namespace imk::io {
namespace fs = std::filesystem;
namespace {

constexpr const char* kWhatToGive =
    "give a folder with a subfolder of images for each class, a CSV manifest, tar or zip archives, or descriptors in "
    "an .h5 file";

// Each path from the folder that they all share, so that it keeps every name that tells it from the others.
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

// Archives given one by one go by their file names, unless two share one.
Entries archive_files(const std::vector<std::string>& paths) {
  Entries archives;
  std::set<std::string> names;
  for (const Path path : paths) {
    archives.push_back(file_entry(fs::absolute(path), path.filename()));
    names.insert(path.filename());
  }
  if (names.size() < archives.size()) {
    for (Entry& archive : archives) archive.path = Path(archive.file).parent_path().filename() / archive.path;
  }
  std::sort(archives.begin(), archives.end(), [](const Entry& a, const Entry& b) { return a.path < b.path; });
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

class Lister {
 public:
  Lister(const CorpusSource& source, const Spread& spread, const Notify& notify)
      : source_(source), spread_(spread), notify_(notify), paths_(expanded(source.paths)) {}

  Corpus list() {
    const auto is_archive = [](const std::string& path) { return is_archive_name(path) && !fs::is_directory(path); };
    std::vector<std::string> archives;
    std::copy_if(paths_.begin(), paths_.end(), std::back_inserter(archives), is_archive);
    if (!archives.empty()) add_archives(archive_files(archives), {});
    const auto names = distinct_names(paths_);
    for (std::size_t i = 0; i < paths_.size(); ++i) {
      const Step argument{names[i], Step::Kind::kArgument};
      if (!is_archive(paths_[i]))
        add_argument(paths_[i], paths_.size() > 1 ? std::vector{argument} : std::vector<Step>());
    }
    check_what_was_found();
    const Layout layout = settle_labels();
    std::string text = in_words(layout);
    return {std::move(entries_), std::move(text), std::move(sheets_)};
  }

 private:
  [[nodiscard]] bool needs_own_labels() const { return source_.needs_labels && source_.labels.empty(); }

  void check_what_was_found() const {
    const FileFilter& filter = source_.filter;
    for (const auto& [option, globs] : {std::pair("--include", filter.include), {"--exclude", filter.exclude}}) {
      for (const std::string& glob : globs) {
        if (!matched_globs_.contains(glob)) notify_(fmt::format("{} '{}' matches no image", option, glob));
      }
    }
    if (!entries_.empty()) return;
    if (filtered_ > 0) {
      throw InputError("--include and --exclude leave nothing of {}; change them", some_of(source_.paths));
    }
    throw InputError("{} holds no images{}; {}", some_of(source_.paths),
                     ignored_.empty() ? "" : ", only files such as " + some_of(ignored_, 2), kWhatToGive);
  }

  Layout settle_labels() {
    const bool by_sheet = !source_.labels.empty();
    if (!by_sheet) read_samples_labels(entries_, source_, notify_);
    const LayoutRules rules{
        .class_level = source_.class_level, .labels_follow = by_sheet, .for_training = source_.needs_labels};
    Layout layout = read_layout(places_, rules, entries_, notify_);
    if (!layout.labels.empty()) label_sources_.insert(layout.labels);
    if (by_sheet) {
      const Sheet sheet = read_sheet(source_.labels, source_.columns, SheetUse::kLabels, notify_);
      join_labels(entries_, sheet, source_.labels, /*folder=*/"", /*no_label=*/"", notify_);
      sheets_.push_back(source_.labels);
      label_sources_ = {Path(source_.labels).filename()};
    }
    const std::string& group_column = source_.columns.group;
    if (source_.needs_labels && !group_column.empty() &&
        std::ranges::all_of(entries_, &std::string::empty, &Entry::group)) {
      throw InputError(
          "--group-column '{}': no sheet or .json file gives an image a value of that name; check its spelling",
          group_column);
    }
    for (Entry& entry : entries_) {
      if (source_.columns.several_labels) entry.label = as_label_list(entry.label);
      for (std::string* name : {&entry.path, &entry.label, &entry.group}) *name = as_utf8(std::move(*name));
    }
    blank_hidden_sides(entries_, notify_);
    join_spellings_of_numbers(entries_, notify_);
    settle_split(entries_, notify_);
    return layout;
  }

  // Archives are only ever excluded, since --include is about the images in them.
  void filter(Entries& files, bool are_archives = false) {
    const FileFilter& filter = source_.filter;
    for (const auto* globs : {&filter.include, &filter.exclude}) {
      for (const std::string& glob : *globs) {
        if (std::ranges::any_of(files, [&](const Entry& file) { return matches(glob, file); }))
          matched_globs_.insert(glob);
      }
    }
    filtered_ += std::erase_if(
        files, [&](const Entry& file) { return are_archives ? filter.excludes(file) : !filter.takes(file); });
  }

  void add_argument(const Path& path, const std::vector<Step>& top) {
    const Path absolute = fs::absolute(path);
    const std::string extension = lowercase(path.extension().string());
    if (fs::is_directory(path)) return add_folder(path, top);
    if (is_image_name(extension)) return add_unplaced({file_entry(absolute, path)}, "image files");
    if (!fs::exists(path)) throw InputError("{}: no such file or folder; check the path", path.string());
    if (!fs::is_regular_file(path)) {
      throw InputError("{} is a pipe or a device, which imk cannot read twice; {}", path.string(), kWhatToGive);
    }
    if (extension == ".h5" || extension == ".hdf5" || extension == ".hdf") {
      if (paths_.size() > 1) throw InputError("{}: give a descriptor file on its own", path.string());
      label_sources_.insert("/labels");
      Entries sets = list_descriptor_sets(absolute, needs_own_labels(), source_.columns.several_labels, notify_);
      return add_unplaced(std::move(sets), "descriptor sets");
    }
    refuse_foreign_file(path);
    add_manifest(absolute, top);
  }

  void add_manifest(const Path& file, const std::vector<Step>& top) {
    const Path root = source_.image_root.empty() ? file.parent_path() : Path(source_.image_root);
    Entries rows = read_sheet(file, source_.columns, source_.use_of_manifests(), notify_).rows;
    rows = find_files(std::move(rows), root, spread_, notify_);
    filter(rows);
    sheets_.push_back(file);
    for (Entry& row : rows) {
      if (row.label.empty()) row.label = kLeftUnlabelled;
    }
    places_.push_back({top, entries_.size(), entries_.size() + rows.size()});
    label_sources_.insert("the manifest");
    append(std::move(rows), "a manifest");
  }

  // Its images; or else its tars; or else its zips. A stray picture beside archives is not the corpus.
  void add_folder(const Path& path, const std::vector<Step>& top) {
    const Path root = fs::absolute(path);
    Entries files = list_folder(root, spread_, notify_);
    const auto any = [&](const auto& test) {
      return std::ranges::any_of(files,
                                 [&](const Entry& file) { return test(file.path) && !source_.filter.excludes(file); });
    };
    const auto in_a_class = [](const std::string& name) {
      return is_image_name(name) && name.find('/') != std::string::npos;
    };
    const bool strays = needs_own_labels() && any(is_tar_name) && !any(in_a_class) && !any(is_metadata_name);
    const bool loose = any(is_image_name) && !strays;
    const auto wanted = loose ? is_image_name : any(is_tar_name) ? is_tar_name : is_archive_name;

    std::vector<MetadataFile> metadata;
    std::vector<std::string> ignored;
    std::erase_if(files, [&](const Entry& file) {
      if (file.file == source_.labels) return true;
      if (loose && is_metadata_name(file.path) && !source_.filter.excludes(file)) {
        sheets_.push_back(file.file);
        metadata.push_back({file.path, file.file, read_sheet_bytes(file.file)});
      } else if (!wanted(file.path)) {
        ignored.push_back(file.path);
      }
      return !wanted(file.path);
    });
    if (!ignored.empty())
      notify_(fmt::format("{}: ignoring files that are not {}: {}", root.string(),
                          loose || files.empty() ? "images" : "archives", some_of(ignored)));
    ignored_.insert(ignored_.end(), ignored.begin(), ignored.end());

    const std::size_t first = entries_.size();
    if (loose) {
      apply_metadata(files, std::move(metadata), source_.columns, source_.use_of_metadata(), notify_);
      add_placed(std::move(files), /*in_archives=*/false, top, "folders");
    } else {
      add_archives(std::move(files), top);
    }
    if (paths_.size() == 1) return;
    for (Entry& entry : std::span(entries_).subspan(first)) entry.path = path / entry.path;
  }

  void add_archives(Entries archives, const std::vector<Step>& top) {
    filter(archives, /*are_archives=*/true);
    const std::string kind = counted(archives.size(), "archive");
    Entries found = spread_(Lookup::kArchive, std::move(archives));
    std::set<std::string> warnings;
    for (const Entry& entry : found) {
      if (entry.file.empty()) warnings.insert(entry.problem);
    }
    std::erase_if(found, [](const Entry& entry) { return entry.file.empty(); });
    for (const std::string& warning : warnings) notify_(warning);
    add_placed(std::move(found), /*in_archives=*/true, top, kind);
  }

  void add_placed(Entries more, bool in_archives, const std::vector<Step>& top, const std::string& kind) {
    filter(more);
    leave_out_masks(more, source_.filter, notify_);
    if (in_archives && source_.labels.empty()) mark_samples_without_labels(more);
    if (std::any_of(more.begin(), more.end(), [](const Entry& entry) { return !entry.label.empty(); })) {
      label_sources_.insert(in_archives ? "samples' .cls, .json or metadata files" : "metadata files");
    }
    const std::size_t first = entries_.size();
    append(std::move(more), kind);
    add_places(entries_, first, in_archives, top, places_);
  }

  void add_unplaced(Entries more, const std::string& kind) {
    filter(more);
    append(std::move(more), kind);
  }

  void append(Entries more, const std::string& kind) {
    kinds_.insert(kind);
    if (entries_.empty()) return entries_.swap(more);
    std::move(more.begin(), more.end(), std::back_inserter(entries_));
  }

  [[nodiscard]] std::string in_words(const Layout& layout) const {
    const auto unlabelled =
        std::count_if(entries_.begin(), entries_.end(), [](const Entry& entry) { return entry.label.empty(); });
    const auto held_out = std::count_if(entries_.begin(), entries_.end(), [](const Entry& entry) {
      return !entry.label.empty() && entry.split == Split::kTest;
    });
    std::string text =
        fmt::format("{} in {}", counted(entries_.size(), "input"), join({kinds_.begin(), kinds_.end()}, " and "));
    if (static_cast<std::size_t>(unlabelled) == entries_.size()) return text + ", without labels";
    text += ", labelled by " + join({label_sources_.begin(), label_sources_.end()}, " and ");
    if (unlabelled > 0) text += fmt::format("; {} without a label", unlabelled);
    if (held_out > 0) text += fmt::format("; {} held out", held_out);
    if (held_out > 0 && !layout.sides.empty()) text += ", by the names " + some_of(layout.sides, 4);
    return text;
  }

  const CorpusSource& source_;
  const Spread& spread_;
  const Notify& notify_;
  std::vector<std::string> paths_;

  Entries entries_;
  std::vector<Place> places_;
  std::vector<std::string> ignored_, sheets_;
  std::set<std::string> matched_globs_;
  std::size_t filtered_ = 0;
  std::set<std::string> kinds_, label_sources_;  // in words
};

}  // namespace

std::vector<std::string> expanded(const std::vector<std::string>& patterns) {
  std::vector<std::string> paths;
  for (const std::string& pattern : patterns) {
    if (std::error_code too_long; fs::exists(pattern, too_long)) {
      paths.push_back(pattern);
      continue;
    }
    for (std::string& path : expand_braces(pattern)) paths.push_back(std::move(path));
  }
  return paths;
}

SheetUse CorpusSource::use_of_manifests() const {
  if (!labels.empty()) return SheetUse::kBeneath;
  return needs_labels ? SheetUse::kLabels : SheetUse::kPrediction;
}

Corpus list_corpus(const CorpusSource& source, const Spread& spread, const Notify& notify) {
  return Lister(source, spread, notify).list();
}

Entries look_up(Lookup lookup, const Entry& seed, const CorpusSource& source) {
  if (lookup == Lookup::kFile) return {with_file_state(seed)};
  if (lookup == Lookup::kFolder) return read_folder(seed);
  return list_archive(seed, source);
}

}  // namespace imk::io

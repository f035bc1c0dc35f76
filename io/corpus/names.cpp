#include "io/corpus/names.hpp"

#include <algorithm>
#include <initializer_list>

#include "io/text.hpp"

namespace imk::io {
namespace {

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

bool ends_in(std::string_view path, std::initializer_list<std::string_view> endings) {
  const std::string lower = lowercase(path);
  return std::any_of(endings.begin(), endings.end(), [&](std::string_view ending) { return lower.ends_with(ending); });
}

bool is_train(std::string_view name) { return is_one_of(lowercase(name), {"train", "training"}); }
bool is_test(std::string_view name) { return is_one_of(lowercase(name), {"test", "testing"}); }
bool is_validation(std::string_view name) { return is_one_of(lowercase(name), {"val", "valid", "validation"}); }

// Removes the first folder from `path` and returns it; empty for a bare file name.
std::string_view take_folder(std::string_view& path) {
  const std::size_t slash = path.find('/');
  if (slash == std::string_view::npos) return {};
  const std::string_view folder = path.substr(0, slash);
  path.remove_prefix(slash + 1);
  return folder;
}

}  // namespace

bool is_clutter(std::string_view path) {
  const auto parts = split(path, '/');
  return std::any_of(parts.begin(), parts.end(), [](const std::string& part) {
    return (part.starts_with('.') && part != "." && part != "..") ||
           is_one_of(lowercase(part), {"__macosx", "thumbs.db", "desktop.ini", "@eadir"});
  });
}

bool is_image_name(std::string_view path) {
  return ends_in(path, {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".pbm", ".pgm",
                        ".ppm", ".pnm", ".gif", ".avif", ".heic", ".heif", ".jp2", ".jxl"});
}

bool is_tar_name(std::string_view path) {
  return ends_in(path, {".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst"});
}

bool SplitNames::note(std::string_view name) {
  const bool train = is_train(name), validation = is_validation(name), test = is_test(name);
  train_ = train_ || train;
  validation_ = validation_ || validation;
  test_ = test_ || test;
  return train || validation || test;
}

Split SplitNames::of(std::string_view name) const {
  if (is_validation(name)) return test_ ? Split::kTrain : Split::kTest;
  if (is_train(name)) return Split::kTrain;
  return is_test(name) ? Split::kTest : Split::kNone;
}

void SplitNames::explain(const Notify& notify) const {
  if (validation_ && test_) notify("the validation images join the training images, since there are test images too");
}

void label_by_folder(Entries& entries, const std::vector<std::string_view>& inner_paths, const Notify& notify) {
  SplitNames splits;
  bool labelled_below = false;  // classes that merely have the names "train" and "test" hold images, not folders
  for (std::size_t i = 0; i < entries.size(); ++i) {
    std::string_view rest = inner_paths[i];
    if (splits.note(take_folder(rest))) labelled_below |= !take_folder(rest).empty() || !entries[i].label.empty();
  }
  const bool is_split = splits.complete() && labelled_below;
  if (is_split) splits.explain(notify);
  std::vector<std::string> outside;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    Entry& entry = entries[i];
    std::string_view rest = inner_paths[i];
    if (is_split) entry.split = splits.of(take_folder(rest));
    if (is_split && entry.split == Split::kNone) {
      outside.push_back(entry.path);
      entry.label.clear();
    } else if (entry.label.empty()) {
      entry.label = take_folder(rest);
    }
  }
  if (!outside.empty()) notify("images outside the train and test folders stay unlabelled: " + some_of(outside));
}

}  // namespace imk::io

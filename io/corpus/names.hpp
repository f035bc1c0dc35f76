#pragma once

#include <string_view>

#include "io/corpus/entry.hpp"

// What the names of files and folders say about a corpus.
namespace imk::io {

// Hidden files and folders, and what file managers leave behind, anywhere in a relative path.
bool is_clutter(std::string_view path);
// By extension. Includes formats that imk cannot decode, so that such files are reported and not overlooked.
bool is_image_name(std::string_view path);
bool is_tar_name(std::string_view path);

// Reads "train", "test", "val" and their usual spellings. With both validation and test images, validation trains.
class SplitNames {
 public:
  // Returns whether `name` is such a word.
  bool note(std::string_view name);
  [[nodiscard]] bool complete() const { return train_ && (test_ || validation_); }
  [[nodiscard]] Split of(std::string_view name) const;
  void explain(const Notify& notify) const;

 private:
  bool train_ = false, validation_ = false, test_ = false;
};

// Gives each entry without a label its first folder's name, or its second under train/ and test/, which set its split.
// `inner_paths` are the entries' paths from the root of the class folders.
void label_by_folder(Entries& entries, const std::vector<std::string_view>& inner_paths, const Notify& notify);

}  // namespace imk::io

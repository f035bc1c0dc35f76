#pragma once

#include <string_view>

#include "io/corpus/entry.hpp"

// What the names of files and folders say about a corpus.
namespace imk::io {

// The file ending of the pictures that 'imk predict --explain' writes.
inline constexpr std::string_view kExplanationEnding = ".imk.png";

// Whether any component of a relative path is hidden, was left by a file manager, or is a picture of --explain.
bool is_clutter(std::string_view path);
// By extension. Includes formats that imk cannot decode, so that such files are reported and not overlooked.
bool is_image_name(std::string_view path);
bool is_npy_name(std::string_view path);
// A descriptor set: .npy or HDF5.
bool is_set_name(std::string_view path);
// PyTorch's .pt or .pth.
bool is_pickle_name(std::string_view path);
// An image, a descriptor set or a pickle.
bool is_input_name(std::string_view path);
bool is_jpeg_name(std::string_view path);
bool is_tar_name(std::string_view path);
// A tar or a zip.
bool is_archive_name(std::string_view path);
// metadata.csv or metadata.jsonl.
bool is_metadata_name(std::string_view path);
// "images" and the like, which say where images are and not what they show.
bool is_generic_folder_name(std::string_view folder);
bool is_unlabelled_name(std::string_view folder);

// The last component of a path.
std::string_view file_name(std::string_view path);
// An archive's extension may have two parts, as in ".tar.gz".
std::string_view without_extension(std::string_view path);
// Drops the extension of an input, or of a format that images are converted from, as in slide.svs. Any other stays.
std::string_view without_picture_extension(std::string_view path);
// "a/b/c", "b/c" and "c".
std::vector<std::string_view> tails_of(std::string_view path);
// The runs of letters in a name. A run also ends at a capital after a small letter.
std::vector<std::string_view> words_of(std::string_view name);

inline constexpr const char* kDigits = "0123456789";
std::string without_digits(std::string name);
// Without the dashes, underscores, dots, slashes and spaces at its ends.
std::string without_separators(const std::string& name);

// The side for "train", "test", "val", "dev", "eval" and their usual spellings; kNone for any other word.
Split split_named(std::string_view word);

struct SplitInName {
  Split side = Split::kNone;  // also if the name has words of several sides
  std::string rest;           // the name without that word
};
// Finds such a word in "seg_train", "things-val-0001", "train2017" or "TestSet".
SplitInName split_in_name(std::string_view name);

// "a-{0,1}-{08..10}" gives a-0-08 to a-1-10. A name without such braces gives itself.
std::vector<std::string> expand_braces(const std::string& pattern);

}  // namespace imk::io

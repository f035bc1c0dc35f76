#include "io/corpus/names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <regex>

#include "io/text/text.hpp"

namespace imk::io {
namespace {

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

bool ends_in(std::string_view path, std::initializer_list<std::string_view> endings) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return std::ranges::any_of(endings, [&](std::string_view ending) {
    return path.size() >= ending.size() &&
           std::ranges::equal(path.substr(path.size() - ending.size()), ending, {}, lower);
  });
}

bool is_letter(char character) { return std::isalpha(static_cast<unsigned char>(character)) != 0; }
bool is_capital(char character) { return std::isupper(static_cast<unsigned char>(character)) != 0; }

// Where the word from `start` ends: at anything but a letter, or at a capital after a small letter.
std::size_t word_end(std::string_view name, std::size_t start) {
  std::size_t end = start + 1;
  while (end < name.size() && is_letter(name[end]) && !(is_capital(name[end]) && !is_capital(name[end - 1]))) ++end;
  return end;
}

// The texts that one pair of braces stands for; none if `inside` is neither a range nor a list.
std::vector<std::string> alternatives(const std::string& inside) {
  static const std::regex range(R"((\d{1,9})\.\.(\d{1,9}))");
  std::smatch ends;
  if (!std::regex_match(inside, ends, range))
    return inside.find(',') == std::string::npos ? std::vector<std::string>() : split(inside, ',');
  const bool padded = ends.str(1).starts_with('0') && ends.length(1) > 1;
  std::vector<std::string> numbers;
  for (int number = std::stoi(ends[1]); number <= std::stoi(ends[2]); ++number) {
    numbers.push_back(fmt::format("{:0{}}", number, padded ? ends.length(1) : 1));
  }
  return numbers;
}

}  // namespace

bool is_clutter(std::string_view path) {
  return std::ranges::any_of(split(path, '/'), [](const std::string& part) {
    return (part.starts_with('.') && part != "." && part != "..") || part.ends_with(kExplanationEnding) ||
           is_one_of(lowercase(part), {"__macosx", "thumbs.db", "desktop.ini", "@eadir"});
  });
}

bool is_image_name(std::string_view path) {
  return ends_in(path, {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".pbm", ".pgm",
                        ".ppm", ".pnm", ".gif", ".avif", ".heic", ".heif", ".jp2", ".jxl"});
}

bool is_npy_name(std::string_view path) { return ends_in(path, {".npy"}); }

bool is_set_name(std::string_view path) { return is_npy_name(path) || ends_in(path, {".h5", ".hdf5", ".hdf"}); }

bool is_pickle_name(std::string_view path) { return ends_in(path, {".pt", ".pth"}); }

bool is_input_name(std::string_view path) { return is_image_name(path) || is_set_name(path) || is_pickle_name(path); }

bool is_jpeg_name(std::string_view path) { return ends_in(path, {".jpg", ".jpeg", ".jpe", ".jfif"}); }

bool is_tar_name(std::string_view path) {
  return ends_in(path, {".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst"});
}

bool is_archive_name(std::string_view path) { return is_tar_name(path) || ends_in(path, {".zip"}); }

bool is_metadata_name(std::string_view path) {
  return is_one_of(lowercase(file_name(path)), {"metadata.csv", "metadata.jsonl"});
}

bool is_generic_folder_name(std::string_view folder) {
  return is_unlabelled_name(folder) || is_one_of(lowercase(folder), {"images", "imgs", "img", "jpegimages"});
}

bool is_unlabelled_name(std::string_view folder) { return is_one_of(lowercase(folder), {"unlabelled", "unlabeled"}); }

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view without_extension(std::string_view path) {
  if (file_name(path).find('.') == std::string_view::npos) return path;
  const std::string_view stem = path.substr(0, path.rfind('.'));
  return is_tar_name(path) && is_tar_name(stem) ? without_extension(stem) : stem;
}

std::string_view without_picture_extension(std::string_view path) {
  if (ends_in(path, {".nii.gz", ".ome.tif", ".ome.tiff"})) return without_extension(without_extension(path));
  const bool known =
      is_input_name(path) ||
      ends_in(path, {".svs", ".ndpi", ".mrxs", ".scn", ".czi", ".nd2", ".dcm", ".dicom", ".nii",    ".fits", ".exr",
                     ".raw", ".dng",  ".cr2",  ".nef", ".arw", ".mat", ".vsi", ".bif",   ".qptiff", ".pdf"});
  return known ? without_extension(path) : path;
}

std::vector<std::string_view> tails_of(std::string_view path) {
  std::vector<std::string_view> tails{path};
  for (std::size_t slash = path.find('/'); slash != std::string_view::npos; slash = path.find('/', slash + 1)) {
    tails.push_back(path.substr(slash + 1));
  }
  return tails;
}

std::vector<std::string_view> words_of(std::string_view name) {
  std::vector<std::string_view> words;
  for (std::size_t start = 0, end = 0; start < name.size(); start = end) {
    end = is_letter(name[start]) ? word_end(name, start) : start + 1;
    if (is_letter(name[start])) words.push_back(name.substr(start, end - start));
  }
  return words;
}

std::string without_digits(std::string name) {
  std::erase_if(name, [](char character) { return std::isdigit(static_cast<unsigned char>(character)) != 0; });
  return name;
}

std::string without_separators(const std::string& name) {
  constexpr const char* kSeparators = "-_./ ";
  const std::size_t first = name.find_first_not_of(kSeparators);
  return first == std::string::npos ? "" : name.substr(first, name.find_last_not_of(kSeparators) + 1 - first);
}

Split split_named(std::string_view word) {
  const std::string lower = lowercase(word);
  if (is_one_of(lower, {"train", "training", "trainset", "trainval"})) return Split::kTrain;
  if (is_one_of(lower, {"val", "valid", "validation", "valset", "dev", "devset"})) return Split::kValidation;
  return is_one_of(lower, {"test", "testing", "testset", "eval", "evaluation", "evalset"}) ? Split::kTest
                                                                                           : Split::kNone;
}

SplitInName split_in_name(std::string_view name) {
  std::vector<std::string_view> words = words_of(name);
  std::erase_if(words, [](std::string_view word) { return split_named(word) == Split::kNone; });
  // In eval_train and dev_test, "train" and "test" decide the side.
  const auto is_vague = [](std::string_view word) { return is_one_of(lowercase(word), {"dev", "eval", "evaluation"}); };
  if (!std::ranges::all_of(words, is_vague)) std::erase_if(words, is_vague);

  SplitInName found{.rest = std::string(name)};
  for (auto word = words.rbegin(); word != words.rend(); ++word) {
    if (found.side != Split::kNone && found.side != split_named(*word)) return {Split::kNone, std::string(name)};
    found.side = split_named(*word);
    found.rest.erase(static_cast<std::size_t>(word->data() - name.data()), word->size());
  }
  return found;
}

std::vector<std::string> expand_braces(const std::string& pattern) {
  const std::size_t open = pattern.find('{'), close = pattern.find('}', open);
  if (close == std::string::npos) return {pattern};
  auto middles = alternatives(pattern.substr(open + 1, close - open - 1));
  if (middles.empty()) middles = {pattern.substr(open, close + 1 - open)};
  const auto tails = expand_braces(pattern.substr(close + 1));
  std::vector<std::string> names;
  for (const std::string& middle : middles) {
    for (const std::string& tail : tails) names.push_back(fmt::format("{}{}{}", pattern.substr(0, open), middle, tail));
  }
  return names;
}

}  // namespace imk::io

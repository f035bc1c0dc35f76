#include "io/corpus/masks.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <opencv2/imgproc.hpp>
#include <set>
#include <unordered_map>

#include "io/corpus/entry_reader.hpp"
#include "io/corpus/names.hpp"
#include "io/error.hpp"
#include "io/image/decode.hpp"
#include "io/text.hpp"

namespace imk::io {
namespace {

using Positions = std::vector<std::size_t>;

constexpr std::size_t kSampledImages = 5;

bool is_mask_word(const std::string& word) {
  static const std::set<std::string> words{"mask",          "masks",      "seg",         "segs",        "segmentation",
                                           "segmentations", "gt",         "truth",       "groundtruth", "label",
                                           "labels",        "annotation", "annotations", "alpha",       "matte",
                                           "trimap",        "trimaps"};
  return words.contains(word);
}

// These show the photo's own scene, and are not flat.
bool is_view_word(const std::string& word) {
  return word == "depth" || word == "thumb" || word == "thumbnail" || word == "overlay";
}

// Images whose names make them suspect in one way.
struct Kind {
  enum class Sign { kWordInName, kWordInFolder, kTwinOfJpeg };
  Sign sign = Sign::kWordInName;
  std::string word;
  bool beside_photo = false;

  bool operator<(const Kind& other) const {
    return std::tie(sign, word, beside_photo) < std::tie(other.sign, other.word, other.beside_photo);
  }
};

class Suspects {
 public:
  explicit Suspects(const Entries& entries) : entries_(entries) {
    const auto jpegs = std::ranges::count_if(entries, is_jpeg_name, &Entry::path);
    mixed_formats_ = jpegs > 0 && static_cast<std::size_t>(jpegs) < entries.size();
  }

  std::optional<Kind> kind_of(const Entry& entry) {
    const std::string_view stem = without_extension(entry.path), name = file_name(stem);
    const std::string_view folder = stem.substr(0, stem.size() - name.size());
    if (auto kind = by_name(folder, name)) return kind;
    if (mixed_formats_ && !is_jpeg_name(entry.path) && stems().at(stem)) return Kind{Kind::Sign::kTwinOfJpeg, "", true};
    if (folder != last_folder_) std::tie(last_folder_, of_last_folder_) = std::pair(folder, by_folder(folder));
    return of_last_folder_;
  }

 private:
  // As 001_mask and mask_001 are to 001.
  std::optional<Kind> by_name(std::string_view folder, std::string_view name) {
    for (const std::string_view written : words_of(name)) {
      const std::string word = lowercase(written);
      if (!is_mask_word(word) && !is_view_word(word)) continue;
      const auto at = static_cast<std::size_t>(written.data() - name.data());
      const std::string photo = without_separators(std::string(at > 0 ? name.substr(0, at) : name.substr(word.size())));
      const bool beside_photo = stems().contains(std::string(folder) + photo);
      if (beside_photo || is_mask_word(word)) return Kind{Kind::Sign::kWordInName, word, beside_photo};
    }
    return std::nullopt;
  }

  static std::optional<Kind> by_folder(std::string_view folder) {
    const std::vector<std::string> names = split(folder, '/');
    for (auto name = names.rbegin(); name != names.rend(); ++name) {
      const auto says_mask = [](std::string_view word) { return is_mask_word(lowercase(word)); };
      if (std::ranges::any_of(words_of(*name), says_mask)) return Kind{Kind::Sign::kWordInFolder, *name};
    }
    return std::nullopt;
  }

  // Each path without its extension, and whether a JPEG has it.
  const std::unordered_map<std::string_view, bool>& stems() {
    if (!stems_.empty()) return stems_;
    for (const Entry& entry : entries_) stems_[without_extension(entry.path)] |= is_jpeg_name(entry.path);
    return stems_;
  }

  const Entries& entries_;
  bool mixed_formats_ = false;
  std::unordered_map<std::string_view, bool> stems_;
  std::string_view last_folder_;
  std::optional<Kind> of_last_folder_;
};

// Nearly all of it has one of a few values; or, as a JPEG blurs those, is nearly black or nearly white.
bool is_flat(const cv::Mat& rgb) {
  constexpr double kFlatShare = 0.9;
  constexpr std::ptrdiff_t kFewValues = 16, kNearAnEnd = 24;
  cv::Mat gray;
  cv::cvtColor(rgb, gray, cv::COLOR_RGB2GRAY);
  std::vector<double> counts(UINT8_MAX + 1);
  for (const std::uint8_t value : cv::Mat_<std::uint8_t>(gray)) ++counts[value];
  const double at_the_ends = std::accumulate(counts.begin(), counts.begin() + kNearAnEnd, 0.0) +
                             std::accumulate(counts.end() - kNearAnEnd, counts.end(), 0.0);
  std::sort(counts.rbegin(), counts.rend());
  const double commonest = std::accumulate(counts.begin(), counts.begin() + kFewValues, 0.0);
  return std::max(at_the_ends, commonest) >= kFlatShare * static_cast<double>(gray.total());
}

bool are_mostly_flat(const Entries& entries, const Positions& images) {
  Positions sample;
  const std::size_t count = std::min(kSampledImages, images.size());
  for (std::size_t i = 0; i < count; ++i) sample.push_back(images[i * images.size() / count]);
  sort_for_reading(entries, sample);
  EntryReader reader;
  int votes = 0;
  for (const std::size_t i : sample) {
    try {
      naming_the_entry(entries[i], [&] { votes += is_flat(decode_image(reader.read(entries[i]), {}).rgb) ? 1 : -1; });
    } catch (const BadImage&) {  // extraction gives the reason
    }
  }
  return votes > 0;
}

}  // namespace

void leave_out_masks(Entries& entries, const FileFilter& filter, const Notify& notify) {
  Suspects suspects(entries);
  std::map<Kind, Positions> by_kind;
  Positions others;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const auto kind = filter.asks_for(entries[i]) ? std::nullopt : suspects.kind_of(entries[i]);
    (kind ? by_kind[*kind] : others).push_back(i);
  }
  if (by_kind.empty() || others.empty()) return;

  // Among drawings, a flat picture is nothing special.
  const bool among_photos = !are_mostly_flat(entries, others);
  std::vector<std::string> names;
  for (const auto& [kind, images] : by_kind) {
    const bool flat_is_telling = among_photos || kind.beside_photo;
    if (!is_view_word(kind.word) && !(flat_is_telling && are_mostly_flat(entries, images))) continue;
    for (const std::size_t i : images) names.push_back(std::exchange(entries[i].path, ""));
  }
  if (names.empty()) return;
  std::erase_if(entries, [](const Entry& entry) { return entry.path.empty(); });
  notify("these look like masks or further views of other images, and are left out; --include takes them: " +
         some_of(names, 3));
}

}  // namespace imk::io

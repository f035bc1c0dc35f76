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
#include "io/text/examples.hpp"
#include "io/text/text.hpp"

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

// Such images show the same scene as their photo, so the test for flat pixels would miss them.
bool is_view_word(const std::string& word) {
  return word == "depth" || word == "thumb" || word == "thumbnail" || word == "overlay";
}

// The reason why an image's name suggests a mask. Images with the same reason are kept or left out together.
struct MaskKind {
  enum class Sign { kWordInName, kWordInFolder, kNamedLikeJpeg };
  Sign sign = Sign::kWordInName;
  std::string word;
  bool beside_photo = false;

  auto operator<=>(const MaskKind&) const = default;  // NOLINT(modernize-use-nullptr)
  static auto fields(auto& self) { return std::tie(self.sign, self.word, self.beside_photo); }
};

// A word in an image's name, and the photo that the image would then belong to: 001 for both 001_mask and mask_001.
struct Hint {
  std::string word, photo;
};

std::vector<Hint> hints_in(std::string_view stem) {
  const std::string_view name = file_name(stem), folder = stem.substr(0, stem.size() - name.size());
  std::vector<Hint> hints;
  for (const std::string_view written : words_of(name)) {
    const std::string word = lowercase(written);
    if (!is_mask_word(word) && !is_view_word(word)) continue;
    const auto at = static_cast<std::size_t>(written.data() - name.data());
    const std::string rest(at > 0 ? name.substr(0, at) : name.substr(word.size()));
    hints.push_back({word, std::string(folder) + without_separators(rest)});
  }
  return hints;
}

std::uint64_t hash_of(std::string_view stem) { return Key().with(stem).value(); }

class Suspects {
 public:
  // Collective.
  Suspects(mpi::Communicator& world, const Entries& entries) {
    const bool with_jpegs = world.allreduce_or(std::ranges::any_of(entries, is_jpeg_name, &Entry::path));
    std::vector<std::uint64_t> asked;
    for (const Entry& entry : entries) {
      const std::string_view stem = without_extension(entry.path);
      for (const Hint& hint : hints_in(stem)) asked.push_back(hash_of(hint.photo));
      if (with_jpegs && !is_jpeg_name(entry.path)) asked.push_back(hash_of(stem));
    }
    if (!world.allreduce_or(!asked.empty())) return;
    std::vector<mpi::Keyed<Format>> stems;
    for (const Entry& entry : entries) {
      stems.push_back({hash_of(without_extension(entry.path)), is_jpeg_name(entry.path) ? kJpeg : kOtherFormat});
    }
    const auto formats = mpi::look_up(world, std::move(stems), asked);
    for (std::size_t i = 0; i < asked.size(); ++i) {
      if (formats[i]) formats_[asked[i]] = *formats[i];
    }
  }

  std::optional<MaskKind> kind_of(const Entry& entry) {
    const std::string_view stem = without_extension(entry.path);
    for (const auto& [word, photo] : hints_in(stem)) {
      const bool beside_photo = formats_.contains(hash_of(photo));
      if (beside_photo || is_mask_word(word)) return MaskKind{MaskKind::Sign::kWordInName, word, beside_photo};
    }
    const auto same_stem = is_jpeg_name(entry.path) ? formats_.end() : formats_.find(hash_of(stem));
    if (same_stem != formats_.end() && same_stem->second == kJpeg)
      return MaskKind{MaskKind::Sign::kNamedLikeJpeg, "", true};
    const std::string_view folder = stem.substr(0, stem.size() - file_name(stem).size());
    if (folder != last_folder_) of_last_folder_ = by_folder(folder);
    last_folder_ = folder;
    return of_last_folder_;
  }

 private:
  enum Format : std::int8_t { kJpeg, kOtherFormat };

  static std::optional<MaskKind> by_folder(std::string_view folder) {
    const std::vector<std::string> names = split(folder, '/');
    for (auto name = names.rbegin(); name != names.rend(); ++name) {
      const auto says_mask = [](std::string_view word) { return is_mask_word(lowercase(word)); };
      if (std::ranges::any_of(words_of(*name), says_mask)) return MaskKind{MaskKind::Sign::kWordInFolder, *name};
    }
    return std::nullopt;
  }

  // The formats of the photos that this rank's images may belong to, by the hash of the path without its extension. If
  // several files share that path, a JPEG wins.
  std::unordered_map<std::uint64_t, Format> formats_;
  std::string_view last_folder_;
  std::optional<MaskKind> of_last_folder_;
};

// Whether nearly all pixels have one of a few values or, since JPEG blurs those, are nearly black or nearly white.
bool is_flat(const cv::Mat& rgb) {
  constexpr double kFlatFraction = 0.9;
  constexpr std::ptrdiff_t kFewValues = 16, kNearAnEnd = 24;
  cv::Mat gray;
  cv::cvtColor(rgb, gray, cv::COLOR_RGB2GRAY);
  std::vector<double> counts(UINT8_MAX + 1);
  for (const std::uint8_t value : cv::Mat_<std::uint8_t>(gray)) ++counts[value];
  const double at_the_ends = std::accumulate(counts.begin(), counts.begin() + kNearAnEnd, 0.0) +
                             std::accumulate(counts.end() - kNearAnEnd, counts.end(), 0.0);
  std::sort(counts.rbegin(), counts.rend());
  const double commonest = std::accumulate(counts.begin(), counts.begin() + kFewValues, 0.0);
  return std::max(at_the_ends, commonest) >= kFlatFraction * static_cast<double>(gray.total());
}

bool are_mostly_flat(mpi::Communicator& world, const Entries& entries, const Positions& images) {
  Positions sample = mpi::local_quantiles(world, images, kSampledImages + 1);
  sort_for_reading(entries, sample);
  EntryReader reader;
  std::size_t flat = 0, varied = 0;
  for (const std::size_t i : sample) {
    try {
      attribute_memory_errors(entries[i],
                              [&] { ++(is_flat(decode_image(reader.read(entries[i]), {}).rgb) ? flat : varied); });
    } catch (const BadImage&) {  // extraction gives the reason
    }
  }
  flat = world.allreduce_sum(flat);
  return flat > world.allreduce_sum(varied);
}

}  // namespace

void leave_out_masks(mpi::Communicator& world, Entries& entries, const FileFilter& filter, const Notify& notify) {
  Suspects suspects(world, entries);
  std::map<MaskKind, Positions> by_kind;
  std::set<MaskKind> kinds;
  Positions others;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const bool is_wanted = entries[i].is_named || filter.asks_for(entries[i]);
    const auto kind = is_wanted || entries[i].is_set() ? std::nullopt : suspects.kind_of(entries[i]);
    (kind ? by_kind[*kind] : others).push_back(i);
    if (kind) kinds.insert(*kind);
  }
  kinds = mpi::set_union(world, std::move(kinds));
  if (kinds.empty() || !world.allreduce_or(!others.empty())) return;
  // Among drawings, a flat picture is nothing special.
  const bool among_photos = !are_mostly_flat(world, entries, others);
  Examples masks;
  for (const MaskKind& kind : kinds) {
    const bool flat_is_telling = among_photos || kind.beside_photo;
    if (!is_view_word(kind.word) && !(flat_is_telling && are_mostly_flat(world, entries, by_kind[kind]))) continue;
    for (const std::size_t i : by_kind[kind]) masks.add(0, std::exchange(entries[i].path, ""));
  }
  masks.allgather(world);
  if (masks.count() == 0) return;
  std::erase_if(entries, [](const Entry& entry) { return entry.path.empty(); });
  notify("these look like masks or further views of other images, and are left out; --include takes them: " +
         masks.text(3));
}

}  // namespace imk::io

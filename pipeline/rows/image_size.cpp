#include "pipeline/rows/image_size.hpp"

#include <algorithm>

#include "io/corpus/descriptor_sets.hpp"
#include "io/corpus/entry_reader.hpp"
#include "io/error.hpp"
#include "io/image/decode.hpp"
#include "pipeline/options/presets.hpp"

namespace imk {
namespace {

constexpr std::size_t kSampledImages = 7;
constexpr int kLargestSmallArea = 128 * 128;  // in which Harris finds about 70 points
constexpr int kDecodedSide = 320;             // enough to tell, and quick for a large JPEG

// Spread evenly over the training images' file sizes, which do not depend on names or order.
Indices sample_of(const io::Entries& entries) {
  Indices usable = first_indices(entries.size());
  std::erase_if(usable, [&](std::size_t i) {
    return !entries[i].problem.empty() || entries[i].label.empty() || entries[i].split == io::Split::kTest;
  });
  Indices sample;
  for (std::size_t step = 1; step <= kSampledImages && !usable.empty(); ++step) {
    const auto place = usable.begin() + static_cast<std::ptrdiff_t>(step * usable.size() / (kSampledImages + 1));
    std::ranges::nth_element(usable, place, {}, [&](std::size_t i) { return entries[i].size; });
    sample.push_back(*place);
  }
  sample = sorted_set(std::move(sample));
  io::sort_for_reading(entries, sample);
  return sample;
}

bool are_mostly_small(const io::Entries& entries, io::ImageReading reading) {
  reading.max_side = std::min(reading.max_side, kDecodedSide);
  io::EntryReader reader;
  int votes = 0;
  for (const std::size_t i : sample_of(entries)) {
    try {
      io::naming_the_entry(entries[i], [&] {
        votes += io::decode_image(reader.read(entries[i]), reading).rgb.size().area() <= kLargestSmallArea ? 1 : -1;
      });
    } catch (const io::BadImage&) {  // extraction gives the reason
    }
  }
  return votes > 0;
}

}  // namespace

void fit_preset_to_images(Job& job, const io::Entries& entries, const io::ImageReading& reading, Config& config) {
  if (!config.awaits_image_size()) return;
  const auto timer = job.time("index");
  const bool has_images = job.world.is_root() && imported_dimension_of(entries) == 0;
  const bool small = job.world.any(has_images && are_mostly_small(entries, reading));
  config.apply({{"image-size", small ? "small" : "large"}}, "");
  if (!small) return;
  std::string chosen;
  for (const auto& [name, value] : settings_for_small_images(config.settings.at("preset"))) {
    if (!config.given.contains(name)) chosen += fmt::format(" --{} {}", name, value);
  }
  job.note(fmt::format("the images are small, so --preset {} takes{}", config.settings.at("preset"), chosen));
}

}  // namespace imk

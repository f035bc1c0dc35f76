#include "pipeline/ingest/image_size.hpp"

#include <algorithm>

#include "io/corpus/entry_reader.hpp"
#include "io/error.hpp"
#include "io/image/decode.hpp"
#include "pipeline/options/presets.hpp"

namespace imk {
namespace {

constexpr int kLargestSmallArea = 128 * 128;  // in which Harris finds about 70 points
constexpr int kDecodedSide = 320;             // enough to tell, and quick for a large JPEG

bool are_mostly(const io::Entries& entries, io::ImageReading reading, const std::function<bool(cv::Size)>& fits) {
  reading.max_side = std::min(reading.max_side, kDecodedSide);
  io::EntryReader reader;
  int votes = 0;
  for (const std::size_t i : io::reading_order(entries)) {
    try {
      io::naming_the_entry(
          entries[i], [&] { votes += fits(io::decode_image(reader.read(entries[i]), reading).rgb.size()) ? 1 : -1; });
    } catch (const io::BadImage&) {  // extraction gives the reason
    }
  }
  return votes > 0;
}

}  // namespace

void fit_preset_to_inputs(Job& job, const io::Entries& entries, const io::Entries& sample,
                          const io::ImageReading& reading, Config& config) {
  const auto timer = job.time("index");
  const bool has_set_files =
      job.world.allreduce_or(std::ranges::any_of(entries, [](const io::Entry& set) { return set.width > 0; }));
  if (has_set_files && config.prefer_preset("sets")) job.note("the inputs are sets, so the preset is sets");
  if (!config.awaits_image_size()) return;
  const auto is_small = [](cv::Size size) { return size.area() <= kLargestSmallArea; };
  const bool small = job.world.broadcast_result([&] { return are_mostly(sample, reading, is_small); });
  config.apply({{"image-size", small ? "small" : "large"}}, "");
  if (!small) return;
  std::string chosen;
  for (const auto& [name, value] : settings_for_small_images(config.settings.at("preset"))) {
    if (!config.given.contains(name)) chosen += fmt::format(" --{} {}", name, value);
  }
  job.note(fmt::format("the images are small, so --preset {} takes{}", config.settings.at("preset"), chosen));
}

void warn_of_squeezing(const Job& job, const io::Entries& sample, const io::ImageReading& reading, double aspect) {
  constexpr double kTellingSqueeze = 3;
  const auto is_squeezed = [&](cv::Size size) {
    const double stretch = size.aspectRatio() / aspect;
    return std::max(stretch, 1 / stretch) >= kTellingSqueeze;
  };
  if (aspect == 0 || !job.world.is_root() || !are_mostly(sample, reading, is_squeezed)) return;
  job.warn(fmt::format(
      "most images are squeezed {:g} times or more to the proportions of the network's input, which loses their "
      "detail; cut them into tiles, and make each image a bag of those with --bag-column",
      kTellingSqueeze));
}

}  // namespace imk

#include "pipeline/rows/image_size.hpp"

#include <algorithm>

#include "io/corpus/entry_reader.hpp"
#include "io/corpus/set_listing.hpp"
#include "io/error.hpp"
#include "io/image/decode.hpp"
#include "io/spread_rows.hpp"
#include "pipeline/options/presets.hpp"

namespace imk {
namespace {

constexpr std::size_t kSampledImages = 7;
constexpr int kLargestSmallArea = 128 * 128;  // in which Harris finds about 70 points
constexpr int kDecodedSide = 320;             // enough to tell, and quick for a large JPEG

// Spread evenly over the training images' file sizes, which do not depend on names or order. For every rank.
io::Entries sample_of(const Job& job, const io::Entries& entries) {
  using Size = io::Keyed<std::size_t>;  // with the entry's number
  std::vector<Size> sizes;
  for (const io::Entry& entry : entries) {
    const bool trains = entry.problem.empty() && !entry.label.empty() && entry.split != io::Split::kTest;
    if (trains) sizes.push_back({entry.size, entry.number});
  }
  sizes = io::own_quantiles(job, io::sorted(job, std::move(sizes), std::identity()), kSampledImages + 1);
  Indices numbers;
  for (const Size& size : job.pool(std::move(sizes))) numbers.push_back(size.value);
  return io::fetch_entries(job, entries, sorted_set(std::move(numbers)));
}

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

void fit_preset_to_images(Job& job, const io::Entries& entries, const io::ImageReading& reading, Config& config) {
  const auto timer = job.time("index");
  const bool has_set_files = job.any(std::ranges::any_of(entries, [](const io::Entry& set) { return set.width > 0; }));
  if (has_set_files && config.prefer_preset("sets")) job.note("the inputs are sets, so the preset is sets");
  if (!config.awaits_image_size()) return;
  const io::Entries sample = imported_dimension_of(job, entries) == 0 ? sample_of(job, entries) : io::Entries();
  const auto is_small = [](cv::Size size) { return size.area() <= kLargestSmallArea; };
  const bool small = job.ask_first([&] { return are_mostly(sample, reading, is_small); });
  config.apply({{"image-size", small ? "small" : "large"}}, "");
  if (!small) return;
  std::string chosen;
  for (const auto& [name, value] : settings_for_small_images(config.settings.at("preset"))) {
    if (!config.given.contains(name)) chosen += fmt::format(" --{} {}", name, value);
  }
  job.note(fmt::format("the images are small, so --preset {} takes{}", config.settings.at("preset"), chosen));
}

void warn_of_squeezing(const Job& job, const io::Entries& entries, const io::ImageReading& reading, double aspect) {
  constexpr double kTellingSqueeze = 3;
  const auto is_squeezed = [&](cv::Size size) {
    const double stretch = size.aspectRatio() / aspect;
    return std::max(stretch, 1 / stretch) >= kTellingSqueeze;
  };
  const io::Entries sample = sample_of(job, entries);
  if (!job.is_first() || !are_mostly(sample, reading, is_squeezed)) return;
  job.warn(fmt::format(
      "most images are squeezed {:g} times or more to the proportions of the network's input, which loses their "
      "detail; cut them into tiles, and make each image a bag of those with --bag-column",
      kTellingSqueeze));
}

}  // namespace imk

// Finds the pages of a TIFF that hold an image's channels.
#include <algorithm>
#include <cstdlib>

#include "io/error.hpp"
#include "io/image/tiff_file.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace {

// The channels are the `count` pages 0, step, 2 * step and so on.
struct Channels {
  std::size_t count = 1, step = 1;
};

// The text after the first occurrence of `key`; empty if `key` does not occur.
std::string_view after(std::string_view text, std::string_view key) {
  const std::size_t at = text.find(key);
  return at == std::string_view::npos ? "" : text.substr(at + key.size());
}

// The number that `text` starts with, after any quote; at least 1.
std::size_t count_in(std::string_view text) {
  constexpr std::size_t kMostDigits = 6;
  if (text.starts_with('"') || text.starts_with('\'')) text.remove_prefix(1);
  return std::max(1L, std::strtol(std::string(text.substr(0, kMostDigits)).c_str(), nullptr, /*base=*/10));
}

// OME's DimensionOrder lists the fastest axis first, as in XYZCT. SizeC includes the samples of a pixel.
Channels ome_channels(std::string_view pixels, std::size_t samples) {
  constexpr std::size_t kQuotedOrder = 6;
  Channels channels{.count = count_in(after(pixels, "SizeC=")) / samples};
  for (const char axis : after(pixels, "DimensionOrder=").substr(0, kQuotedOrder)) {
    if (axis == 'C') break;
    if (axis == 'Z' || axis == 'T') channels.step *= count_in(after(pixels, fmt::format("Size{}=", axis)));
  }
  return channels;
}

// tifffile lists the slowest axis first, as in {"shape": [4, 2, 480, 640], "axes": "ZCYX"}.
Channels tifffile_channels(std::string_view description) {
  const std::string_view shape = after(description, "\"shape\": ["), rest = after(description, "\"axes\": \"");
  const std::vector<std::string> sizes = split(shape.substr(0, shape.find(']')), ',');
  const std::string_view axes = rest.substr(0, std::min(sizes.size(), rest.find_first_of("Y\"")));
  const std::size_t place = axes.find('C');
  if (place == std::string_view::npos) return {};
  Channels channels{.count = count_in(sizes[place])};
  for (std::size_t faster = place + 1; faster < axes.size(); ++faster) channels.step *= count_in(sizes[faster]);
  return channels;
}

Channels declared_channels(const TiffFile& file) {
  const char* text = file.tag<const char*>(TIFFTAG_IMAGEDESCRIPTION);
  const std::string_view description = text == nullptr ? "" : text;
  if (description.starts_with("ImageJ=")) return {.count = count_in(after(description, "\nchannels="))};
  if (description.starts_with('{')) return tifffile_channels(description);
  return ome_channels(after(description, "Pixels "), file.tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL));
}

auto layout_of(const TiffFile& file) {
  return std::tuple(file.tag<std::uint32_t>(TIFFTAG_IMAGEWIDTH), file.tag<std::uint32_t>(TIFFTAG_IMAGELENGTH),
                    file.tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL), file.tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE),
                    file.tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT));
}

// All pages with the same size and sample type as the first page.
TiffPages pages_like_first(const TiffFile& file) {
  const auto first = layout_of(file);
  TiffPages pages{.used = {TIFFCurrentDirOffset(file.get())}};
  if (TIFFLastDirectory(file.get()) != 0) return pages;
  while (TIFFReadDirectory(file.get()) != 0) {
    if ((file.tag<std::uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0) continue;
    if (layout_of(file) == first) {
      pages.used.push_back(TIFFCurrentDirOffset(file.get()));
    } else {
      pages.more = true;
    }
  }
  file.require(TIFFSetSubDirectory(file.get(), pages.used[0]) != 0);
  return pages;
}

}  // namespace

TiffPages pages_of(const TiffFile& file, const ImageReading& reading) {
  const TiffPages all = pages_like_first(file);
  const auto photometric = file.tag<std::uint16_t>(TIFFTAG_PHOTOMETRIC);
  Channels channels;
  // A single page may be one of several files that share a description.
  if (all.used.size() > 1 && photometric <= PHOTOMETRIC_RGB && !reading.before_format_4) {
    channels = declared_channels(file);
    const bool asked = reading.needs_all_bands || !reading.rgb_bands.empty();
    const bool gray = file.tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL) == 1;
    if (channels.count <= 1) channels = {.count = asked && gray ? all.used.size() : 1};
  }
  if ((channels.count - 1) * channels.step >= all.used.size()) {
    throw BadImage("it declares {} channels, and lacks the pages of some; is it cut short?", channels.count);
  }
  TiffPages pages{.more = all.more || channels.count < all.used.size()};
  for (std::size_t channel = 0; channel < channels.count; ++channel)
    pages.used.push_back(all.used[channel * channels.step]);
  return pages;
}

}  // namespace imk::io

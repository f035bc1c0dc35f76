// Interprets a TIFF's samples as colors, bands, alpha and missing data.
#include <algorithm>
#include <array>
#include <cmath>
#include <opencv2/core.hpp>

#include "io/error.hpp"
#include "io/image/formats.hpp"
#include "io/image/tiff_file.hpp"
#include "io/text/text.hpp"

namespace imk::io {
namespace {

using Planes = std::vector<cv::Mat>;

// The sample value of full intensity. White-is-zero images and inks count down from this value.
double full_value(const TiffFile& file) {
  const auto format = file.tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT);
  if (format == SAMPLEFORMAT_IEEEFP) return 1;
  return format == SAMPLEFORMAT_INT ? -1 : std::exp2(file.tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE)) - 1;
}

struct Alpha {
  std::size_t plane = 0;
  bool premultiplied = false;
};

// The planes of the first page that are tagged as alpha, ascending.
std::vector<Alpha> alpha_planes(const TiffFile& file) {
  std::uint16_t count = 0;
  const std::uint16_t* kinds = nullptr;
  TIFFGetFieldDefaulted(file.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
  const std::size_t samples = file.tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  std::vector<Alpha> found;
  for (std::size_t extra = 0; extra < count && count < samples; ++extra) {
    if (kinds[extra] == EXTRASAMPLE_UNSPECIFIED) continue;
    found.push_back({.plane = samples - count + extra, .premultiplied = kinds[extra] == EXTRASAMPLE_ASSOCALPHA});
  }
  return found;
}

// GDAL and tifffile tag a fourth band as alpha, whatever it holds. So alpha counts as a band when the options ask for
// bands, unless the image has the corpus's band count without it.
bool alpha_is_a_band(const Decoded& without_alpha, const ImageReading& reading) {
  if (reading.before_format_4) return false;
  if (!reading.needs_all_bands) return !reading.rgb_bands.empty();
  return reading.band_count == 0 ? !without_alpha.opacity.empty() : reading.band_count != without_alpha.band_count();
}

// The value of GDAL's no-data tag, if the file has one.
std::optional<double> no_data_value(const TiffFile& file) {
  const TIFFField* field = TIFFFindField(file.get(), TIFFTAG_GDAL_NODATA, TIFF_ANY);
  if (field == nullptr || TIFFFieldDataType(field) != TIFF_ASCII) return std::nullopt;
  const char* text = nullptr;
  std::uint32_t length = 0;
  if (TIFFFieldPassCount(field) != 0) {
    TIFFGetField(file.get(), TIFFTAG_GDAL_NODATA, &length, &text);
  } else {
    TIFFGetField(file.get(), TIFFTAG_GDAL_NODATA, &text);
  }
  return text == nullptr ? std::nullopt : parse_number(trimmed(text));
}

bool has_deep_samples(const TiffFile& file) {
  const auto format = file.tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT);
  return file.tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE) > CHAR_BIT || format == SAMPLEFORMAT_INT;
}

// The planes of all used pages. In a deep image, no-data pixels become NaN. 8-bit and palette images have a fixed
// scale, and keep the no-data value.
Planes planes_of(const TiffFile& file, const TiffPages& pages, cv::Size size, const ImageReading& reading) {
  const auto no_data = no_data_value(file);
  const bool palette = file.tag<std::uint16_t>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_PALETTE;
  const bool scaled = has_deep_samples(file) && !palette && !reading.as_first_release;
  double missing = scaled ? NAN : no_data.value_or(0);
  if (reading.before_format_4) missing = 0;

  Planes planes;
  for (const std::uint64_t page : pages.used) {
    if (pages.used.size() > 1) file.require(TIFFSetSubDirectory(file.get(), page) != 0);
    for (cv::Mat& plane : file.planes(size, missing)) planes.push_back(std::move(plane));
  }
  const bool has_gaps = std::ranges::any_of(planes, [](const cv::Mat& plane) { return plane.depth() == CV_32F; });
  if (!scaled || !(no_data || has_gaps)) return planes;
  const auto blank = static_cast<float>(no_data.value_or(NAN));
  for (cv::Mat& plane : planes) {
    plane.convertTo(plane, CV_32F);
    std::ranges::replace(std::span(plane.ptr<float>(), plane.total()), blank, NAN);
  }
  return planes;
}

Planes from_palette(const TiffFile& file, const cv::Mat& plane) {
  std::array<const std::uint16_t*, 3> colors{};
  file.require(plane.depth() != CV_32F &&
               TIFFGetField(file.get(), TIFFTAG_COLORMAP, &colors[0], &colors[1], &colors[2]) != 0);
  const auto count = static_cast<std::size_t>(full_value(file)) + 1;
  const auto has_16_bits = [&](const std::uint16_t* table) {
    return *std::max_element(table, table + count) > UINT8_MAX;
  };
  const unsigned shift = std::any_of(colors.begin(), colors.end(), has_16_bits) ? 8 : 0;  // old files hold bytes
  const cv::Mat_<std::uint16_t> numbers = plane;
  Planes rgb;
  for (const std::uint16_t* table : colors) {
    cv::Mat_<std::uint8_t> channel(plane.size());
    std::transform(numbers.begin(), numbers.end(), channel.begin(),
                   [&](std::uint16_t number) { return static_cast<std::uint8_t>(table[number] >> shift); });
    rgb.push_back(channel);
  }
  return rgb;
}

Planes from_inks(const Planes& inks, double full) {
  const cv::Mat light = full - inks[3];
  Planes rgb;
  for (std::size_t ink = 0; ink < 3; ++ink) {
    cv::Mat channel;
    cv::multiply(light, full - inks[ink], channel, 1 / full, CV_32F);
    const double rounding_down = light.depth() == CV_8U ? -0.499 : 0;  // as libtiff's own conversion does
    channel.convertTo(rgb.emplace_back(), light.depth(), 1, rounding_down);
  }
  return rgb;
}

// YCbCr, Lab and LogLuv, which libtiff converts itself.
Decoded converted_colors(const TiffFile& file, cv::Size size, std::uint16_t orientation, const ImageReading& reading) {
  thread_local Canvas canvas;
  cv::Mat rgba = canvas.image(size, CV_8UC4);
  if (std::array<char, 1024> cause{}; TIFFRGBAImageOK(file.get(), cause.data()) == 0) {
    throw BadImage("its kind of TIFF color is unsupported ({}); save it as RGB", cause.data());
  }
  // Asking for the file's own orientation keeps the rows as stored; libtiff would flip but never transpose them.
  file.require(
      TIFFReadRGBAImageOriented(file.get(), size.width, size.height, rgba.ptr<std::uint32_t>(), orientation, 1) == 1);
  Decoded decoded = from_rgba(rgba);
  decoded.premultiplied = true;
  if (reading.before_format_4) decoded.opacity.release();
  return decoded;
}

// `planes` must not include alpha.
Decoded from_colors(const TiffFile& file, Planes planes, std::uint16_t photometric, const ImageReading& reading) {
  if (photometric == PHOTOMETRIC_PALETTE) return from_bands(from_palette(file, planes[0]));
  const double full = full_value(file);
  const bool deep = planes[0].depth() != CV_8U;
  if (photometric == PHOTOMETRIC_SEPARATED && planes.size() == 4) planes = from_inks(planes, full);
  for (cv::Mat& plane : planes) {
    if (photometric == PHOTOMETRIC_MINISWHITE && !(deep && reading.as_first_release)) plane = full - plane;
    if (!deep && full < UINT8_MAX) plane *= UINT8_MAX / full;
  }
  Decoded decoded = from_bands(std::move(planes));
  decoded.starts_with_rgb = photometric == PHOTOMETRIC_RGB && decoded.bands.size() > 3;
  return decoded;
}

// The alpha value of an opaque pixel: the largest value of the sample type, or 1 for floats. It is 255 for deep alpha
// that was copied from bytes.
double opaque_value(const TiffFile& file, const cv::Mat& alpha) {
  double most = 0;
  cv::minMaxLoc(alpha, nullptr, &most);
  const bool is_signed = file.tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_INT;
  if (most == UINT8_MAX) return most;
  return is_signed ? std::exp2(file.tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE) - 1) - 1 : full_value(file);
}

Decoded from_samples(const TiffFile& file, const TiffPages& pages, cv::Size size, std::uint16_t photometric,
                     const ImageReading& reading) {
  const std::vector<Alpha> alphas = alpha_planes(file);
  const Planes all = planes_of(file, pages, size, reading);
  Planes colors = all;
  for (auto alpha = alphas.rbegin(); alpha != alphas.rend(); ++alpha) {
    colors.erase(colors.begin() + static_cast<std::ptrdiff_t>(alpha->plane));
  }
  Decoded decoded = from_colors(file, std::move(colors), photometric, reading);
  if (alphas.empty() || reading.before_format_4) return decoded;

  const cv::Mat& alpha = all[alphas[0].plane];
  decoded.opacity = opacity_of(alpha, opaque_value(file, alpha));
  decoded.premultiplied = alphas[0].premultiplied;
  if (photometric > PHOTOMETRIC_RGB || !alpha_is_a_band(decoded, reading)) return decoded;
  decoded.bands = all;
  if (decoded.rgb.empty()) decoded.opacity.release();
  return decoded;
}

}  // namespace

bool is_deep_tiff(std::string_view bytes) { return has_deep_samples(TiffFile(bytes)); }

Decoded decode_tiff(std::string_view bytes, const ImageReading& reading) {
  const TiffFile file(bytes);
  const TiffPages pages = pages_of(file, reading);
  const auto bands = static_cast<double>(file.tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL) * pages.used.size());
  const double of_colors = (has_deep_samples(file) ? kBytesPerDeepPixel : kBytesPerPixel) * std::max(1.0, bands / 3);
  const double bytes_per_pixel = of_colors + (alpha_planes(file).empty() ? 0 : kBytesPerAlpha);
  const cv::Size size = checked_size(file.tag<std::uint32_t>(TIFFTAG_IMAGEWIDTH),
                                     file.tag<std::uint32_t>(TIFFTAG_IMAGELENGTH), bytes_per_pixel, reading);
  file.require(!size.empty());
  std::uint16_t photometric = PHOTOMETRIC_MINISBLACK;
  TIFFGetField(file.get(), TIFFTAG_PHOTOMETRIC, &photometric);
  const auto orientation = file.tag<std::uint16_t>(TIFFTAG_ORIENTATION);

  Decoded decoded = photometric <= PHOTOMETRIC_SEPARATED ? from_samples(file, pages, size, photometric, reading)
                                                         : converted_colors(file, size, orientation, reading);
  decoded.orientation = orientation;
  decoded.bands_are_pages = pages.used.size() > 1;
  decoded.more_pages = pages.more;
  return decoded;
}

}  // namespace imk::io

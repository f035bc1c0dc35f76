// What a TIFF's samples mean.
#include <algorithm>
#include <array>
#include <cmath>
#include <opencv2/imgproc.hpp>

#include "io/error.hpp"
#include "io/image/formats.hpp"
#include "io/image/tiff_file.hpp"
#include "io/text.hpp"

namespace imk::io {
namespace {

using Planes = std::vector<cv::Mat>;

// What the greatest sample stands for. White-is-zero and inks count down from it.
double full_value(const TiffFile& file) {
  const auto format = file.tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT);
  if (format == SAMPLEFORMAT_IEEEFP) return 1;
  return format == SAMPLEFORMAT_INT ? -1 : std::exp2(file.tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE)) - 1;
}

void drop_alpha(const TiffFile& file, Planes& planes) {
  std::uint16_t count = 0;
  const std::uint16_t* kinds = nullptr;
  TIFFGetFieldDefaulted(file.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
  if (count >= planes.size()) return;
  const auto first = static_cast<std::ptrdiff_t>(planes.size() - count);
  for (std::ptrdiff_t extra = count - 1; extra >= 0; --extra) {
    if (kinds[extra] != EXTRASAMPLE_UNSPECIFIED) planes.erase(planes.begin() + first + extra);
  }
}

// GDAL's tag names a value that stands for no data. Bytes have a fixed scale, so only deep images need it gone.
void blank_no_data(const TiffFile& file, Planes& planes) {
  const TIFFField* field = TIFFFindField(file.get(), TIFFTAG_GDAL_NODATA, TIFF_ANY);
  if (field == nullptr || TIFFFieldDataType(field) != TIFF_ASCII || planes[0].depth() == CV_8U) return;
  const char* text = nullptr;
  std::uint32_t length = 0;
  if (TIFFFieldPassCount(field) != 0) {
    TIFFGetField(file.get(), TIFFTAG_GDAL_NODATA, &length, &text);
  } else {
    TIFFGetField(file.get(), TIFFTAG_GDAL_NODATA, &text);
  }
  const auto value = text == nullptr ? std::nullopt : parse_number(trimmed(text));
  if (!value) return;
  for (cv::Mat& plane : planes) {
    plane.convertTo(plane, CV_32F);
    for (float& sample : std::span(plane.ptr<float>(), plane.total())) {
      if (sample == static_cast<float>(*value)) sample = NAN;
    }
  }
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
cv::Mat converted_colors(const TiffFile& file, cv::Size size, std::uint16_t orientation) {
  thread_local Canvas rgba_canvas, rgb_canvas;
  cv::Mat rgba = rgba_canvas.image(size, CV_8UC4), rgb = rgb_canvas.image(size, CV_8UC3);
  if (std::array<char, 1024> cause{}; TIFFRGBAImageOK(file.get(), cause.data()) == 0) {
    throw BadImage("its kind of TIFF color is unsupported ({}); save it as RGB", cause.data());
  }
  // Asking for the file's own orientation keeps the rows as stored; libtiff would flip but never transpose them.
  file.require(
      TIFFReadRGBAImageOriented(file.get(), size.width, size.height, rgba.ptr<std::uint32_t>(), orientation, 1) == 1);
  cv::cvtColor(rgba, rgb, cv::COLOR_RGBA2RGB);
  return rgb;
}

Decoded from_samples(const TiffFile& file, cv::Size size, std::uint16_t photometric, const ImageReading& reading) {
  Planes planes = file.planes(size);
  drop_alpha(file, planes);
  if (photometric == PHOTOMETRIC_PALETTE) return from_bands(from_palette(file, planes[0]));
  if (!reading.as_first_release) blank_no_data(file, planes);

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

// Thumbnails, overviews and masks do not count. This leaves the first page.
bool has_more_pages(const TiffFile& file) {
  return TIFFLastDirectory(file.get()) == 0 && TIFFReadDirectory(file.get()) != 0 &&
         (file.tag<std::uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0;
}

}  // namespace

Decoded decode_tiff(std::string_view bytes, const ImageReading& reading) {
  const TiffFile file(bytes);
  const double bands = file.tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  const bool deep = file.tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE) > CHAR_BIT;
  const double bytes_per_pixel = (deep ? kBytesPerDeepPixel : kBytesPerPixel) * std::max(1.0, bands / 3);
  const cv::Size size = checked_size(file.tag<std::uint32_t>(TIFFTAG_IMAGEWIDTH),
                                     file.tag<std::uint32_t>(TIFFTAG_IMAGELENGTH), bytes_per_pixel, reading);
  file.require(!size.empty());
  std::uint16_t photometric = PHOTOMETRIC_MINISBLACK;
  TIFFGetField(file.get(), TIFFTAG_PHOTOMETRIC, &photometric);
  const auto orientation = file.tag<std::uint16_t>(TIFFTAG_ORIENTATION);

  Decoded decoded;
  if (photometric <= PHOTOMETRIC_SEPARATED) {
    decoded = from_samples(file, size, photometric, reading);
  } else {
    decoded.rgb = converted_colors(file, size, orientation);
  }
  decoded.orientation = orientation;
  decoded.more_pages = has_more_pages(file);
  return decoded;
}

}  // namespace imk::io

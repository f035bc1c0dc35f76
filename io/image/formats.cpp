// The choice of a decoder, what the decoders share, and the formats that OpenCV decodes.
#include "io/image/formats.hpp"

#include <libexif/exif-data.h>

#include <cmath>
#include <memory>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>
#include <sstream>

#include "io/error.hpp"
#include "io/image/decoding_memory.hpp"
#include "io/signatures.hpp"

namespace imk::io {
namespace {

using namespace std::string_view_literals;

// RGB of the file's own depth. `format` names it in the error.
cv::Mat decode_with_opencv(std::string_view bytes, const char* format) {
  if (bytes.size() > INT_MAX) throw BadImage("the file is larger than 2 GB");
  cv::Mat image;  // not a canvas: given one, OpenCV returns its old pixels for a damaged header
  try {
    image = cv::imdecode(cv::_InputArray(bytes.data(), static_cast<int>(bytes.size())),
                         cv::IMREAD_COLOR | cv::IMREAD_ANYDEPTH);
  } catch (const cv::Exception& error) {
    if (error.code == cv::Error::StsNoMem) throw std::bad_alloc();
  }
  if (image.empty()) throw BadImage("the {} data is cut short, damaged, or of an unsupported kind", format);
  if (image.depth() != CV_8U && image.depth() != CV_16U) image.convertTo(image, CV_32F);
  thread_local Canvas canvas;
  cv::Mat rgb = canvas.image(image.size(), CV_MAKETYPE(image.depth(), 3));
  cv::cvtColor(image, rgb, image.channels() == 1 ? cv::COLOR_GRAY2RGB : cv::COLOR_BGR2RGB);
  return rgb;
}

double integer_at(std::string_view bytes, std::size_t at, std::size_t width, bool big_endian) {
  if (bytes.size() < at + width) throw BadImage("the file is cut short");
  std::uint32_t value = 0;
  for (std::size_t i = 0; i < width; ++i) {
    value = value << 8U | static_cast<unsigned char>(bytes[at + (big_endian ? i : width - 1 - i)]);
  }
  return std::abs(static_cast<double>(static_cast<std::int32_t>(value)));
}

Decoded decode_png(std::string_view bytes, const ImageReading& reading) {
  const bool deep = integer_at(bytes, 24, 1, true) > CHAR_BIT;
  checked_size(integer_at(bytes, 16, 4, true), integer_at(bytes, 20, 4, true),
               deep ? kBytesPerDeepPixel : kBytesPerPixel, reading);
  return {decode_with_opencv(bytes, "PNG")};
}

Decoded decode_bmp(std::string_view bytes, const ImageReading& reading) {
  const std::size_t width = integer_at(bytes, 14, 4, false) == 12 ? 2 : 4;  // OS/2 headers have 16-bit sizes
  checked_size(integer_at(bytes, 18, width, false), integer_at(bytes, 18 + width, width, false), kBytesPerPixel,
               reading);
  return {decode_with_opencv(bytes, "BMP")};
}

Decoded decode_pnm(std::string_view bytes, const ImageReading& reading) {
  std::istringstream header(std::string(bytes.substr(2, 4096)));
  const auto number = [&] {
    for (std::string comment; (header >> std::ws).peek() == '#';) std::getline(header, comment);
    double value = 0;
    header >> value;
    return value;
  };
  const double width = number();
  checked_size(width, number(), kBytesPerDeepPixel, reading);
  Decoded decoded{decode_with_opencv(bytes, "PNM")};
  const bool bitmap = bytes[1] == '1' || bytes[1] == '4', plain_text = bytes[1] < '4';
  const bool deep = decoded.rgb.depth() != CV_8U;
  if (bitmap || reading.as_first_release || (plain_text && !deep)) return decoded;  // OpenCV has scaled the last
  const double maxval = number(), full = deep ? UINT16_MAX : UINT8_MAX;
  if (maxval != full) decoded.rgb *= full / maxval;
  decoded.fills_16_bits = deep && maxval != full;
  return decoded;
}

using Decoder = Decoded (*)(std::string_view, const ImageReading&);

Decoder decoder_for(std::string_view bytes) {
  if (bytes.empty()) throw BadImage("the file is empty");
  if (bytes.starts_with("\xff\xd8")) return decode_jpeg;
  if (bytes.starts_with("\x89PNG")) return decode_png;
  if (bytes.starts_with("II") || bytes.starts_with("MM\0"sv)) return decode_tiff;
  if (bytes.starts_with("RIFF") && bytes.substr(0, 12).ends_with("WEBP")) return decode_webp;
  if (bytes.starts_with("BM")) return decode_bmp;
  if (bytes.size() > 2 && bytes[0] == 'P' && bytes[1] >= '1' && bytes[1] <= '6') return decode_pnm;
  const std::string format = foreign_format(bytes);
  throw BadImage("unsupported format{}; convert it to JPEG, PNG, TIFF, WebP, BMP or PNM",
                 format.empty() ? "" : " (" + format + ")");
}

}  // namespace

void require_image_format(std::string_view start) { decoder_for(start); }

Decoded decode_any(std::string_view bytes, const ImageReading& reading) { return decoder_for(bytes)(bytes, reading); }

Decoded from_bands(std::vector<cv::Mat> bands) {
  if (bands.size() == 1) bands.assign(3, cv::Mat(bands[0]));
  if (bands.size() != 3) return {.bands = std::move(bands)};
  thread_local Canvas canvas;
  Decoded decoded{canvas.image(bands[0].size(), CV_MAKETYPE(bands[0].depth(), 3))};
  cv::merge(bands, decoded.rgb);
  return decoded;
}

cv::Mat Canvas::image(cv::Size size, int type) {
  constexpr std::size_t kMostKept = 16 << 20;  // so that one huge image does not cost its memory for good
  const std::size_t bytes = static_cast<std::size_t>(size.width) * size.height * CV_ELEM_SIZE(type);
  if (bytes > kMostKept) return {size, type};
  pixels_.resize(std::max(pixels_.size(), bytes + 1));
  return {size, type, pixels_.data()};
}

cv::Size checked_size(double width, double height, double bytes_per_pixel, const ImageReading& reading) {
  if (width * height > reading.max_pixels) {
    throw BadImage("{:.0f} x {:.0f} pixels is past the limit of {:.0f} (--max-pixels)", width, height,
                   reading.max_pixels);
  }
  DecodingTurn::reserve(width * height * bytes_per_pixel);
  const auto side = [](double length) { return static_cast<int>(std::clamp<double>(length, 0, INT_MAX)); };
  return {side(width), side(height)};
}

int exif_orientation(std::string_view block) {
  constexpr auto kPrefix = "Exif\0\0"sv;
  const std::string prefixed = std::string(block.starts_with(kPrefix) ? "" : kPrefix) + std::string(block);
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(prefixed.data()),
                              static_cast<unsigned>(prefixed.size())),
      exif_data_unref);
  const ExifEntry* entry = exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  return entry == nullptr || entry->size < 2 ? 1 : exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
}

}  // namespace imk::io

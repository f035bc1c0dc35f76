// OpenCV decodes a PNG's samples. Its transparency and orientation need a look at its chunks.
#include <climits>
#include <opencv2/core.hpp>

#include "io/image/formats.hpp"

namespace imk::io {
namespace {

constexpr std::size_t kWidthAt = 16, kHeightAt = 20, kBitsAt = 24, kColorTypeAt = 25;
constexpr unsigned kGray = 0, kAlphaFlag = 4;

unsigned number_at(std::string_view bytes, std::size_t at, std::size_t width) {
  return static_cast<unsigned>(integer_at(bytes, at, width, /*big_endian=*/true));
}

// The data of the first chunk of this type; empty if there is none. A chunk is a length, a type, data and a checksum.
std::string_view chunk_of(std::string_view bytes, std::string_view type) {
  constexpr std::size_t kSignatureBytes = 8, kFieldBytes = 4;
  for (std::size_t at = kSignatureBytes; at + 2 * kFieldBytes <= bytes.size();) {
    const std::size_t length = number_at(bytes, at, kFieldBytes);
    if (bytes.substr(at + kFieldBytes, kFieldBytes) == type) return bytes.substr(at + 2 * kFieldBytes, length);
    at += length + 3 * kFieldBytes;
  }
  return {};
}

// For a gray image, whose tRNS chunk names the one value that is clear. OpenCV passes over that.
cv::Mat opacity_by_key(const cv::Mat& rgb, unsigned key, unsigned bits) {
  const unsigned widening = bits < CHAR_BIT ? UINT8_MAX / ((1U << bits) - 1) : 1;
  cv::Mat gray;
  cv::extractChannel(rgb, gray, 0);
  return opacity_of(gray != key * widening, UINT8_MAX);
}

}  // namespace

bool is_deep_png(std::string_view bytes) { return number_at(bytes, kBitsAt, 1) > CHAR_BIT; }

Decoded decode_png(std::string_view bytes, const ImageReading& reading) {
  const auto check_size = [&](double bytes_per_pixel) {
    checked_size(number_at(bytes, kWidthAt, 4), number_at(bytes, kHeightAt, 4), bytes_per_pixel, reading);
  };
  check_size(0);
  const unsigned color_type = number_at(bytes, kColorTypeAt, 1);
  const std::string_view clear_colors = chunk_of(bytes, "tRNS");
  const bool alpha = !reading.before_format_4 && ((color_type & kAlphaFlag) != 0 || !clear_colors.empty());
  check_size((is_deep_png(bytes) ? kBytesPerDeepPixel : kBytesPerPixel) + (alpha ? kBytesPerAlpha : 0));
  Decoded decoded = decode_with_opencv(bytes, "PNG", alpha);
  if (!alpha) return decoded;

  if (color_type == kGray) {
    decoded.opacity = opacity_by_key(decoded.rgb, number_at(clear_colors, 0, 2), number_at(bytes, kBitsAt, 1));
  }
  decoded.orientation = exif_orientation(chunk_of(bytes, "eXIf"));
  return decoded;
}

}  // namespace imk::io

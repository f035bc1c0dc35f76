#include "io/image/decode.hpp"

#include <libexif/exif-data.h>

#include <cmath>
#include <memory>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>
#include <sstream>

#include "io/error.hpp"
#include "io/image/formats.hpp"

namespace imk::io {
namespace {

using namespace std::string_view_literals;

double integer_at(std::string_view bytes, std::size_t at, std::size_t width, bool big_endian) {
  if (bytes.size() < at + width) throw BadImage("the file is cut short");
  std::uint32_t value = 0;
  for (std::size_t i = 0; i < width; ++i) {
    value = value << 8U | static_cast<unsigned char>(bytes[at + (big_endian ? i : width - 1 - i)]);
  }
  return std::abs(static_cast<double>(static_cast<std::int32_t>(value)));
}

Decoded decode_png(std::string_view bytes, const DecodeLimits& limits) {
  checked_size(integer_at(bytes, 16, 4, true), integer_at(bytes, 20, 4, true), limits);
  return {decode_with_opencv(bytes, "PNG")};
}

Decoded decode_bmp(std::string_view bytes, const DecodeLimits& limits) {
  const std::size_t width = integer_at(bytes, 14, 4, false) == 12 ? 2 : 4;  // OS/2 headers have 16-bit sizes
  checked_size(integer_at(bytes, 18, width, false), integer_at(bytes, 18 + width, width, false), limits);
  return {decode_with_opencv(bytes, "BMP")};
}

Decoded decode_pnm(std::string_view bytes, const DecodeLimits& limits) {
  std::istringstream header(std::string(bytes.substr(2, 4096)));
  const auto number = [&] {
    for (std::string comment; (header >> std::ws).peek() == '#';) std::getline(header, comment);
    double value = 0;
    header >> value;
    return value;
  };
  const double width = number();
  checked_size(width, number(), limits);
  return {decode_with_opencv(bytes, "PNM")};
}

// By content, since extensions lie.
Decoded decode_any(std::string_view bytes, const DecodeLimits& limits) {
  if (bytes.empty()) throw BadImage("the file is empty");
  if (bytes.starts_with("\xff\xd8")) return decode_jpeg(bytes, limits);
  if (bytes.starts_with("\x89PNG")) return decode_png(bytes, limits);
  if (bytes.starts_with("II") || bytes.starts_with("MM\0"sv)) return decode_tiff(bytes, limits);
  if (bytes.starts_with("RIFF")) return decode_webp(bytes, limits);
  if (bytes.starts_with("BM")) return decode_bmp(bytes, limits);
  if (bytes.size() > 2 && bytes[0] == 'P' && bytes[1] >= '1' && bytes[1] <= '6') return decode_pnm(bytes, limits);
  throw BadImage("unsupported format; convert it to JPEG, PNG, TIFF, WebP, BMP or PNM");
}

// Deep files rarely say how many of their bits are in use, so white is the top of the least usual range that holds
// every value.
cv::Mat on_byte_scale(const cv::Mat& image) {
  if (image.depth() == CV_8U) return image;
  cv::Mat values, bytes, restored;
  if (image.depth() == CV_16U) {
    image.convertTo(bytes, CV_8U, 1.0 / 257);
    bytes.convertTo(restored, CV_16U, 257);
    if (cv::norm(image, restored, cv::NORM_INF) == 0) return bytes;
  }
  image.convertTo(values, CV_32F);
  cv::patchNaNs(values, 0);
  cv::Mat flat = values.reshape(1);
  cv::max(flat, 0, flat);
  double brightest = 0;
  cv::minMaxLoc(flat, nullptr, &brightest);
  if (!std::isfinite(brightest)) throw BadImage("the image holds infinite values");
  double white = std::max(brightest, 65535.0);
  for (const double top : {4095.0, 255.0}) white = brightest <= top ? top : white;
  if (image.depth() >= CV_32F && brightest <= 2) white = std::max(1.0, brightest);
  values *= 255 / white;
  return values;
}

cv::Mat upright(cv::Mat image, int orientation) {
  if (orientation >= 5 && orientation <= 8) image = image.t();
  if (orientation == 2 || orientation == 6) cv::flip(image, image, 1);
  if (orientation == 3 || orientation == 7) cv::flip(image, image, -1);
  if (orientation == 4 || orientation == 8) cv::flip(image, image, 0);
  return image;
}

}  // namespace

cv::Mat Canvas::image(cv::Size size, int type) {
  constexpr std::size_t kMostKept = 16 << 20;  // so that one huge image does not cost its memory for good
  const std::size_t bytes = static_cast<std::size_t>(size.width) * size.height * CV_ELEM_SIZE(type);
  if (bytes > kMostKept) return {size, type};
  pixels_.resize(std::max(pixels_.size(), bytes + 1));
  return {size, type, pixels_.data()};
}

cv::Size checked_size(double width, double height, const DecodeLimits& limits) {
  if (width * height > limits.max_pixels) {
    throw BadImage("{:.0f} x {:.0f} pixels is past the limit of {:.0f} (--max-pixels)", width, height,
                   limits.max_pixels);
  }
  const auto side = [](double length) { return static_cast<int>(std::clamp<double>(length, 0, INT_MAX)); };
  return {side(width), side(height)};
}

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

cv::Mat prepare_image(const cv::Mat& rgb, const DecodeLimits& limits) {
  cv::Mat image = on_byte_scale(rgb);
  const double shrink = static_cast<double>(limits.max_side) / std::max(image.rows, image.cols);
  if (shrink < 1) {
    const cv::Size size(std::max(1, cvRound(image.cols * shrink)), std::max(1, cvRound(image.rows * shrink)));
    thread_local Canvas canvas;
    cv::Mat smaller = canvas.image(size, image.type());
    cv::resize(image, smaller, size, 0, 0, cv::INTER_AREA);
    image = smaller;
  }
  return image;
}

cv::Mat decode_image(std::span<const std::byte> bytes, const DecodeLimits& limits) {
  const Decoded decoded = decode_any({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, limits);
  return upright(prepare_image(decoded.rgb, limits), decoded.orientation);
}

}  // namespace imk::io

// The choice of a decoder, what the decoders share, and the formats that OpenCV decodes.
#include "io/image/formats.hpp"

#include <dlfcn.h>
#include <libexif/exif-data.h>

#include <array>
#include <cmath>
#include <memory>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>
#include <sstream>

#include "io/error.hpp"
#include "io/system/foreign_format.hpp"
#include "io/system/input_memory.hpp"

namespace imk::io {
namespace {

using namespace std::string_view_literals;

// OpenCV's codecs bring over a hundred libraries, whose loading would double the time that a command takes to start.
// So they are loaded only once an image needs them.
cv::Mat opencv_imdecode(cv::InputArray bytes, int flags) {
  static void* const library = dlopen(IMK_OPENCV_CODECS, RTLD_LAZY);
  static void* const function = library == nullptr ? nullptr : dlsym(library, "_ZN2cv8imdecodeERKNS_11_InputArrayEi");
  if (function == nullptr) throw InputError("BMP and PNM files need OpenCV's {}; install it", IMK_OPENCV_CODECS);
  return reinterpret_cast<cv::Mat (*)(cv::InputArray, int)>(function)(bytes, flags);
}

// Decodes RGB at the file's depth. With `alpha`, it also decodes the opacity, and OpenCV then ignores the EXIF
// orientation. `format` names the format in the error message.
Decoded decode_with_opencv(std::string_view bytes, const char* format, bool alpha = false) {
  if (bytes.size() > INT_MAX) throw BadImage("the file is larger than 2 GB");
  cv::Mat image;  // not from a canvas: for a damaged header, OpenCV would return the canvas's old pixels
  try {
    image = opencv_imdecode(cv::_InputArray(bytes.data(), static_cast<int>(bytes.size())),
                            alpha ? cv::IMREAD_UNCHANGED : cv::IMREAD_COLOR | cv::IMREAD_ANYDEPTH);
  } catch (const cv::Exception& error) {
    if (error.code == cv::Error::StsNoMem) throw std::bad_alloc();
  }
  if (image.empty()) throw BadImage("the {} data is cut short, damaged, or of an unsupported kind", format);
  if (image.depth() != CV_8U && image.depth() != CV_16U) image.convertTo(image, CV_32F);
  thread_local Canvas canvas;
  Decoded decoded{canvas.image(image.size(), CV_MAKETYPE(image.depth(), 3))};
  cv::cvtColor(image, decoded.rgb, image.channels() == 1 ? cv::COLOR_GRAY2RGB : cv::COLOR_BGR2RGB);
  if (image.channels() == 4) {
    cv::extractChannel(image, image, 3);
    decoded.opacity = opacity_of(image, image.depth() == CV_8U ? UINT8_MAX : UINT16_MAX);
  }
  return decoded;
}

Decoded decode_bmp(std::string_view bytes, const ImageReading& reading) {
  constexpr std::size_t kHeaderSizeAt = 14, kWidthAt = 18, kBitsAt = 28, kAlphaMaskAt = 66;
  constexpr double kOs2Header = 12, kLeastHeaderWithAlpha = 56, kBitsWithAlpha = 32;
  const auto field = [&](std::size_t at, std::size_t width) { return integer_at(bytes, at, width, false); };
  const double header = field(kHeaderSizeAt, 4);
  const std::size_t width = header == kOs2Header ? 2 : 4;
  const bool alpha = !reading.before_format_4 && header >= kLeastHeaderWithAlpha &&
                     field(kBitsAt, 2) == kBitsWithAlpha && field(kAlphaMaskAt, 4) != 0;
  checked_size(field(kWidthAt, width), field(kWidthAt + width, width), kBytesPerPixel + (alpha ? kBytesPerAlpha : 0),
               reading);
  Decoded decoded = decode_with_opencv(bytes, "BMP", alpha);
  // Many programs declare alpha and leave it zero, and viewers show those files as opaque.
  if (!decoded.opacity.empty() && cv::countNonZero(decoded.opacity) == 0) decoded.opacity.release();
  return decoded;
}

// The width, the height and the maxval. A bitmap has no maxval.
std::array<double, 3> pnm_header(std::string_view bytes) {
  std::istringstream header(std::string(bytes.substr(2, 4096)));
  std::array<double, 3> numbers{};
  for (double& number : numbers) {
    for (std::string comment; (header >> std::ws).peek() == '#';) std::getline(header, comment);
    header >> number;
  }
  return numbers;
}

Decoded decode_pnm(std::string_view bytes, const ImageReading& reading) {
  const auto [width, height, maxval] = pnm_header(bytes);
  checked_size(width, height, kBytesPerDeepPixel, reading);
  Decoded decoded = decode_with_opencv(bytes, "PNM");
  const bool bitmap = bytes[1] == '1' || bytes[1] == '4', plain_text = bytes[1] < '4';
  const bool deep = decoded.rgb.depth() != CV_8U;
  // OpenCV has already scaled a plain-text file of 8 bits by its maxval.
  if (bitmap || reading.as_first_release || (plain_text && !deep)) return decoded;
  const double full = deep ? UINT16_MAX : UINT8_MAX;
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

bool may_be_deep(std::span<const std::byte> file) try {
  const std::string_view bytes = as_chars(file);
  const Decoder decoder = decoder_for(bytes);
  if (decoder == decode_pnm) return pnm_header(bytes).back() > UINT8_MAX;
  return (decoder == decode_png && is_deep_png(bytes)) || (decoder == decode_tiff && is_deep_tiff(bytes));
} catch (const BadImage&) {
  return false;
}

double integer_at(std::string_view bytes, std::size_t at, std::size_t width, bool big_endian) {
  if (bytes.size() < at + width) throw BadImage("the file is cut short");
  std::uint32_t value = 0;
  for (std::size_t i = 0; i < width; ++i) {
    value = value << 8U | static_cast<unsigned char>(bytes[at + (big_endian ? i : width - 1 - i)]);
  }
  return std::abs(static_cast<double>(static_cast<std::int32_t>(value)));
}

cv::Mat opacity_of(const cv::Mat& alpha, double full) {
  if (cv::countNonZero(alpha < full) == 0) return {};
  cv::Mat_<float> opacity = alpha.clone();
  for (float& value : opacity) value = value > 0 ? static_cast<float>(std::min(1.0, value / full)) : 0;
  return opacity;
}

Decoded decode_any(std::string_view bytes, const ImageReading& reading) { return decoder_for(bytes)(bytes, reading); }

Decoded from_bands(std::vector<cv::Mat> bands) {
  if (bands.size() == 1) bands.assign(3, cv::Mat(bands[0]));
  if (bands.size() != 3) return {.bands = std::move(bands)};
  thread_local Canvas canvas;
  Decoded decoded{canvas.image(bands[0].size(), CV_MAKETYPE(bands[0].depth(), 3))};
  cv::merge(bands, decoded.rgb);
  return decoded;
}

Decoded from_rgba(const cv::Mat& rgba) {
  std::vector<cv::Mat> bands;
  cv::split(rgba, bands);
  Decoded decoded = from_bands({bands[0], bands[1], bands[2]});
  decoded.opacity = opacity_of(bands[3], rgba.depth() == CV_8U ? UINT8_MAX : UINT16_MAX);
  return decoded;
}

cv::Mat Canvas::image(cv::Size size, int type) {
  constexpr std::size_t kMostKept = 16 << 20;  // so that a thread does not keep one huge image's memory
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
  DecodingReservation::reserve(width * height * bytes_per_pixel);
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

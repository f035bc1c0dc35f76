// Uses libpng directly, since under OpenCV libpng prints its warnings.
#include <png.h>

#include <bit>
#include <climits>
#include <cstring>
#include <opencv2/core.hpp>

#include "io/error.hpp"
#include "io/image/formats.hpp"

namespace imk::io {
namespace {

constexpr std::size_t kWidthAt = 16, kHeightAt = 20, kBitsAt = 24, kColorTypeAt = 25;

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

class PngReader {
 public:
  explicit PngReader(std::string_view bytes)
      : unread_(bytes),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, leave_on_error, ignore_warning)),
        info_(png_create_info_struct(png_)) {
    if (info_ == nullptr) throw std::bad_alloc();
    png_set_read_fn(png_, this, take_bytes);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  // Fills RGB or RGBA pixels of the file's size and depth. False if the file is damaged.
  bool read_into(cv::Mat& pixels) {
    if (setjmp(png_jmpbuf(png_)) != 0) return false;
    png_read_info(png_, info_);
    png_set_expand(png_);
    png_set_gray_to_rgb(png_);
    if (pixels.channels() == 3) {
      png_set_strip_alpha(png_);
    } else {
      png_set_add_alpha(png_, UINT16_MAX, PNG_FILLER_AFTER);  // in case libpng has rejected the tRNS chunk
    }
    if (std::endian::native == std::endian::little) png_set_swap(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    if (png_get_rowbytes(png_, info_) != pixels.cols * pixels.elemSize()) return false;
    for (int pass = 0; pass < passes; ++pass) {
      for (int y = 0; y < pixels.rows; ++y) png_read_row(png_, pixels.ptr(y), nullptr);
    }
    png_read_end(png_, nullptr);
    return true;
  }

 private:
  [[noreturn]] static void leave_on_error(png_structp png, const char* /*message*/) { png_longjmp(png, 1); }
  static void ignore_warning(png_structp /*png*/, const char* /*message*/) {}
  static void take_bytes(png_structp png, png_bytep to, std::size_t count) {
    std::string_view& unread = static_cast<PngReader*>(png_get_io_ptr(png))->unread_;
    if (count > unread.size()) png_error(png, "cut short");
    std::memcpy(to, unread.data(), count);
    unread.remove_prefix(count);
  }

  std::string_view unread_;
  png_structp png_;
  png_infop info_;
};

}  // namespace

bool is_deep_png(std::string_view bytes) { return number_at(bytes, kBitsAt, 1) > CHAR_BIT; }

Decoded decode_png(std::string_view bytes, const ImageReading& reading) {
  const unsigned width = number_at(bytes, kWidthAt, 4), height = number_at(bytes, kHeightAt, 4);
  const bool deep = is_deep_png(bytes);
  const bool has_alpha = (number_at(bytes, kColorTypeAt, 1) & PNG_COLOR_MASK_ALPHA) != 0;
  const bool transparent = !reading.before_format_4 && (has_alpha || !chunk_of(bytes, "tRNS").empty());
  const cv::Size size = checked_size(
      width, height, (deep ? kBytesPerDeepPixel : kBytesPerPixel) + (transparent ? kBytesPerAlpha : 0), reading);
  const int type = CV_MAKETYPE(deep ? CV_16U : CV_8U, transparent ? 4 : 3);
  thread_local Canvas canvas;
  cv::Mat pixels = canvas.image(size, type);
  if (!PngReader(bytes).read_into(pixels)) {
    throw BadImage("the PNG data is cut short, damaged, or of an unsupported kind");
  }
  Decoded decoded = transparent ? from_rgba(pixels) : Decoded{pixels};
  if (const std::string_view exif = chunk_of(bytes, "eXIf"); !exif.empty())
    decoded.orientation = exif_orientation(exif);
  return decoded;
}

}  // namespace imk::io

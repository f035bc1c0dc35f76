#pragma once

#include <string_view>

#include "io/image/decode.hpp"

// The decoders behind decode_image. Private to this folder.
namespace imk::io {

// Memory for one image after another, whatever their sizes.
class Canvas {
 public:
  // Valid until the next call.
  cv::Mat image(cv::Size size, int type);

 private:
  Bytes pixels_;
};

struct Decoded {
  // Bytes, 16 bits or floats. An image of one or three bands is `rgb`, and any other is `bands`. One whose alpha also
  // counts as a band has both.
  cv::Mat rgb;
  int orientation = 1;  // the EXIF turn that is still to be made
  std::vector<cv::Mat> bands;
  cv::Mat opacity;               // floats from 0 to 1, for `rgb` if there is that and else for `bands`; may be empty
  bool premultiplied = false;    // the samples were multiplied by it
  bool starts_with_rgb = false;  // the file calls its first three bands red, green and blue
  bool fills_16_bits = false;    // the file says where white is, and the values were scaled to match
  bool bands_are_pages = false, more_pages = false;
  cv::Size stored_size;  // of an image that may have been shrunk as it was decoded

  // Gray counts as three.
  [[nodiscard]] std::size_t band_count() const { return bands.empty() ? 3 : bands.size(); }
};

// By content, since extensions lie.
Decoded decode_any(std::string_view bytes, const ImageReading& reading);
Decoded decode_jpeg(std::string_view bytes, const ImageReading& reading);
Decoded decode_png(std::string_view bytes, const ImageReading& reading);
Decoded decode_tiff(std::string_view bytes, const ImageReading& reading);
Decoded decode_webp(std::string_view bytes, const ImageReading& reading);

// By the header alone.
bool is_deep_png(std::string_view bytes);
bool is_deep_tiff(std::string_view bytes);

// RGB of the file's own depth. With `alpha`, also its opacity, but not EXIF's turn. `format` names it in the error.
Decoded decode_with_opencv(std::string_view bytes, const char* format, bool alpha = false);
// The size of a header's integer, whatever its sign.
double integer_at(std::string_view bytes, std::size_t at, std::size_t width, bool big_endian);
// For Decoded::opacity, from alpha that is opaque at `full`. Empty if it is opaque throughout.
cv::Mat opacity_of(const cv::Mat& alpha, double full);

// Throws BadImage for one that is past the limit. Reserves the memory for decoding it.
cv::Size checked_size(double width, double height, double bytes_per_pixel, const ImageReading& reading);
// For each pixel at the most, as decoded, as RGB and as floats: of an image in bytes, and of a deep one.
constexpr double kBytesPerPixel = 8, kBytesPerDeepPixel = 28;
constexpr double kBytesPerAlpha = 12;  // more, for a pixel that has it
Decoded from_bands(std::vector<cv::Mat> bands);
// Of bytes or of 16 bits.
Decoded from_rgba(const cv::Mat& rgba);
// From an EXIF block with or without its "Exif" prefix; 1 if it names none.
int exif_orientation(std::string_view block);

}  // namespace imk::io

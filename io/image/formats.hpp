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
  // Bytes, 16 bits or floats. An image of one or three bands is `rgb`, and any other is `bands`.
  cv::Mat rgb;
  int orientation = 1;  // the EXIF turn that is still to be made
  std::vector<cv::Mat> bands;
  bool starts_with_rgb = false;  // the file calls its first three bands red, green and blue
  bool fills_16_bits = false;    // the file says where white is, and the values were scaled to match
  bool more_pages = false;
};

// By content, since extensions lie.
Decoded decode_any(std::string_view bytes, const ImageReading& reading);
Decoded decode_jpeg(std::string_view bytes, const ImageReading& reading);
Decoded decode_tiff(std::string_view bytes, const ImageReading& reading);
Decoded decode_webp(std::string_view bytes, const ImageReading& reading);

// Throws BadImage for one that is past the limit. Reserves the memory for decoding it.
cv::Size checked_size(double width, double height, double bytes_per_pixel, const ImageReading& reading);
// For each pixel at the most, as decoded, as RGB and as floats: of an image in bytes, and of a deep one.
constexpr double kBytesPerPixel = 8, kBytesPerDeepPixel = 28;
Decoded from_bands(std::vector<cv::Mat> bands);
// From an EXIF block with or without its "Exif" prefix; 1 if it names none.
int exif_orientation(std::string_view block);

}  // namespace imk::io

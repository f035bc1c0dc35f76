#pragma once

#include <string_view>

#include "io/image/decode.hpp"

// The decoders behind decode_image. Private to this folder.
namespace imk::io {

// A pixel buffer that is reused for successive images of any size.
class Canvas {
 public:
  // The returned image is valid until the next call.
  cv::Mat image(cv::Size size, int type);

 private:
  Bytes pixels_;
};

// An image as a decoder returns it, before scaling, shrinking and rotation.
struct Decoded {
  // Samples are bytes, 16 bits or floats. An image of one or three bands fills `rgb`, and any other fills `bands`. An
  // image whose alpha also counts as a band fills both.
  cv::Mat rgb;
  int orientation = 1;  // the EXIF orientation that is still to be applied
  std::vector<cv::Mat> bands;
  cv::Mat opacity;               // floats from 0 to 1, for `rgb` if present and else for `bands`; empty if opaque
  bool premultiplied = false;    // the samples are already multiplied by the opacity
  bool starts_with_rgb = false;  // the file calls its first three bands red, green and blue
  bool fills_16_bits = false;    // the file says where white is, and the values were scaled to match
  bool bands_are_pages = false, more_pages = false;
  cv::Size stored_size;  // the size in the file, if the decoder may have shrunk the image

  // Gray counts as three.
  [[nodiscard]] std::size_t band_count() const { return bands.empty() ? 3 : bands.size(); }
};

// Chooses the decoder by the file's first bytes, since extensions are unreliable.
Decoded decode_any(std::string_view bytes, const ImageReading& reading);
Decoded decode_jpeg(std::string_view bytes, const ImageReading& reading);
Decoded decode_png(std::string_view bytes, const ImageReading& reading);
Decoded decode_tiff(std::string_view bytes, const ImageReading& reading);
Decoded decode_webp(std::string_view bytes, const ImageReading& reading);

// Both read only the header.
bool is_deep_png(std::string_view bytes);
bool is_deep_tiff(std::string_view bytes);

// The absolute value of the header's integer of `width` bytes at offset `at`.
double integer_at(std::string_view bytes, std::size_t at, std::size_t width, bool big_endian);
// Converts alpha, in which the value `full` is opaque, to Decoded::opacity. Empty if all pixels are opaque.
cv::Mat opacity_of(const cv::Mat& alpha, double full);

// Throws BadImage for an image with more than `reading.max_pixels`. Otherwise reserves the memory for decoding it.
cv::Size checked_size(double width, double height, double bytes_per_pixel, const ImageReading& reading);
// Peak memory for the decoded, RGB and float copies of a pixel, in an 8-bit image and in a deep image.
constexpr double kBytesPerPixel = 8, kBytesPerDeepPixel = 28;
constexpr double kBytesPerAlpha = 12;  // in addition, for a pixel with alpha
Decoded from_bands(std::vector<cv::Mat> bands);
// `rgba` has 8 or 16 bits.
Decoded from_rgba(const cv::Mat& rgba);
// The orientation in an EXIF block, with or without the "Exif" prefix; 1 if the block has none.
int exif_orientation(std::string_view block);

}  // namespace imk::io

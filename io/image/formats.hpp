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
  cv::Mat rgb;          // of any depth
  int orientation = 1;  // the EXIF turn that is still to be made
};

Decoded decode_jpeg(std::string_view bytes, const DecodeLimits& limits);
Decoded decode_tiff(std::string_view bytes, const DecodeLimits& limits);
Decoded decode_webp(std::string_view bytes, const DecodeLimits& limits);

// Throws BadImage for one that is past the limit.
cv::Size checked_size(double width, double height, const DecodeLimits& limits);
// RGB of the file's own depth. `format` names it in the error.
cv::Mat decode_with_opencv(std::string_view bytes, const char* format);
// From an EXIF block with or without its "Exif" prefix; 1 if it names none.
int exif_orientation(std::string_view block);

}  // namespace imk::io

// libtiff directly, except for deep samples: OpenCV refuses 4-bit gray and garbles planar 16-bit files.
#include <tiffio.h>

#include <memory>
#include <mutex>
#include <opencv2/imgproc.hpp>
#include <sstream>
#include <tiffio.hxx>

#include "io/error.hpp"
#include "io/image/formats.hpp"

namespace imk::io {
namespace {

void require(bool sound) {
  if (!sound) throw BadImage("the TIFF data is cut short, damaged, or of an unsupported kind");
}

template <class T>
T tag(TIFF* file, std::uint32_t name) {
  T value = 0;
  TIFFGetFieldDefaulted(file, name, &value);
  return value;
}

cv::Mat read_planes(TIFF* file, cv::Size size) {
  std::vector<cv::Mat> planes;
  for (std::uint16_t channel = 0; channel < 3; ++channel) {
    cv::Mat& plane = planes.emplace_back(size, CV_16U);
    for (int y = 0; y < size.height; ++y) {
      require(TIFFReadScanline(file, plane.ptr(y), static_cast<std::uint32_t>(y), channel) == 1);
    }
  }
  cv::Mat rgb;
  cv::merge(planes, rgb);
  return rgb;
}

}  // namespace

Decoded decode_tiff(std::string_view bytes, const DecodeLimits& limits) {
  static std::once_flag silenced;
  std::call_once(silenced, [] {
    TIFFSetErrorHandler(nullptr);
    TIFFSetWarningHandler(nullptr);
  });
  std::istringstream stream{std::string(bytes)};
  const std::unique_ptr<TIFF, decltype(&TIFFClose)> owner(TIFFStreamOpen("image", &stream), TIFFClose);
  TIFF* file = owner.get();
  require(file != nullptr);
  const auto width = tag<std::uint32_t>(file, TIFFTAG_IMAGEWIDTH),
             height = tag<std::uint32_t>(file, TIFFTAG_IMAGELENGTH);
  const cv::Size size = checked_size(width, height, limits);
  require(!size.empty());
  const auto bits = tag<std::uint16_t>(file, TIFFTAG_BITSPERSAMPLE);
  const auto orientation = tag<std::uint16_t>(file, TIFFTAG_ORIENTATION);
  const bool planar = tag<std::uint16_t>(file, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE &&
                      tag<std::uint16_t>(file, TIFFTAG_SAMPLESPERPIXEL) > 1;
  if (bits > 8 && !planar) return {decode_with_opencv(bytes, "TIFF")};
  if (bits == 16 && TIFFIsTiled(file) == 0 && tag<std::uint16_t>(file, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_RGB) {
    return {read_planes(file, size), orientation};
  }
  thread_local Canvas rgba_canvas, rgb_canvas;
  cv::Mat image = rgba_canvas.image(size, CV_8UC4), rgb = rgb_canvas.image(size, CV_8UC3);
  // Asking for the file's own orientation keeps the rows as stored; libtiff would flip but never transpose them.
  require(TIFFReadRGBAImageOriented(file, width, height, image.ptr<std::uint32_t>(), orientation, 1) == 1);
  cv::cvtColor(image, rgb, cv::COLOR_RGBA2RGB);
  return {rgb, orientation};
}

}  // namespace imk::io

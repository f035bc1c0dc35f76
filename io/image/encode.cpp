#include "io/image/encode.hpp"

#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

namespace imk::io {
namespace {

Bytes encode(const char* extension, const cv::Mat& image, const std::vector<int>& settings) {
  std::vector<unsigned char> encoded;
  cv::imencode(extension, image, encoded, settings);
  const auto bytes = std::as_bytes(std::span(encoded));
  return {bytes.begin(), bytes.end()};
}

}  // namespace

Bytes encode_jpeg(const cv::Mat& rgb, int quality) {
  cv::Mat bgr;
  cv::cvtColor(rgb, bgr, cv::COLOR_RGB2BGR);
  bgr.convertTo(bgr, CV_8U);
  return encode(".jpg", bgr, {cv::IMWRITE_JPEG_QUALITY, quality});
}

Bytes encode_png(const cv::Mat& gray_or_rgb) {
  if (gray_or_rgb.channels() == 1) return encode(".png", gray_or_rgb, {});
  cv::Mat bgr;
  cv::cvtColor(gray_or_rgb, bgr, cv::COLOR_RGB2BGR);
  return encode(".png", bgr, {});
}

}  // namespace imk::io

#include "io/image/encode.hpp"

#include <cstdio>  // which jpeglib.h needs first
// clang-format off
#include <jpeglib.h>
// clang-format on
#include <png.h>

#include <stdexcept>

namespace imk::io {

Bytes encode_jpeg(const cv::Mat& rgb, int quality) {
  cv::Mat pixels;
  rgb.convertTo(pixels, CV_8U);
  jpeg_compress_struct jpeg{};
  jpeg_error_mgr errors{};
  jpeg.err = jpeg_std_error(&errors);
  errors.error_exit = [](j_common_ptr /*jpeg*/) { throw std::runtime_error("a picture could not be saved as JPEG"); };
  jpeg_create_compress(&jpeg);
  unsigned char* file = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &file, &size);
  jpeg.image_width = static_cast<JDIMENSION>(pixels.cols);
  jpeg.image_height = static_cast<JDIMENSION>(pixels.rows);
  jpeg.input_components = 3;
  jpeg.in_color_space = JCS_RGB;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, quality, /*force_baseline=*/TRUE);
  jpeg_start_compress(&jpeg, /*write_all_tables=*/TRUE);
  for (int y = 0; y < pixels.rows; ++y) {
    JSAMPROW row = pixels.ptr(y);
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  const auto written = std::as_bytes(std::span(file, size));
  Bytes bytes(written.begin(), written.end());
  std::free(file);
  return bytes;
}

Bytes encode_png(const cv::Mat& gray_or_rgb) {
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<png_uint_32>(gray_or_rgb.cols),
                .height = static_cast<png_uint_32>(gray_or_rgb.rows),
                .format = static_cast<png_uint_32>(gray_or_rgb.channels() == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB),
                .flags = PNG_IMAGE_FLAG_FAST};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  Bytes bytes(size);
  const auto row_stride = static_cast<png_int_32>(gray_or_rgb.step);
  if (png_image_write_to_memory(&png, bytes.data(), &size, /*convert_to_8_bit=*/0, gray_or_rgb.data, row_stride,
                                /*colormap=*/nullptr) == 0) {
    throw std::runtime_error(png.message);
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace imk::io

#include "io/image/encode.hpp"

#include <cstdio>  // which jpeglib.h needs first
// clang-format off
#include <jpeglib.h>
// clang-format on
#include <png.h>
#include <zlib.h>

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
  const auto fail = [](png_structp /*png*/, const char* message) { throw std::runtime_error(message); };
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, fail, nullptr);
  png_infop info = png_create_info_struct(png);
  if (info == nullptr) throw std::bad_alloc();
  Bytes bytes;
  const auto append = [](png_structp to, png_bytep data, std::size_t size) {
    append_raw(*static_cast<Bytes*>(png_get_io_ptr(to)), std::as_bytes(std::span(data, size)));
  };
  png_set_write_fn(png, &bytes, append, /*output_flush_fn=*/nullptr);
  // Differences to the row above, without a search for repeats, are the quickest way to a small file of a photo.
  png_set_filter(png, PNG_FILTER_TYPE_BASE, PNG_FILTER_UP);
  png_set_compression_strategy(png, Z_RLE);
  png_set_IHDR(png, info, gray_or_rgb.cols, gray_or_rgb.rows, /*bit_depth=*/8,
               gray_or_rgb.channels() == 1 ? PNG_COLOR_TYPE_GRAY : PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE,
               PNG_COMPRESSION_TYPE_BASE, PNG_FILTER_TYPE_BASE);
  png_write_info(png, info);
  for (int y = 0; y < gray_or_rgb.rows; ++y) png_write_row(png, gray_or_rgb.ptr(y));
  png_write_end(png, info);
  png_destroy_write_struct(&png, &info);
  return bytes;
}

}  // namespace imk::io

// Uses libjpeg directly: OpenCV silently accepts a truncated file, and cannot pick a reduced size from the header.
#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <opencv2/core.hpp>

// clang-format off: these need <cstdio> first, and this order
#include <jerror.h>
#include <jpeglib.h>
// clang-format on

#include "io/error.hpp"
#include "io/image/formats.hpp"

namespace imk::io {
namespace {

[[noreturn]] void refuse(j_common_ptr decoder) {
  if (decoder->err->msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
  std::array<char, JMSG_LENGTH_MAX> cause{};
  decoder->err->format_message(decoder, cause.data());
  throw BadImage("the JPEG data is cut short or damaged: {}", cause.data());
}

// Most of libjpeg's warnings are about harmless extra bytes, but three mean that pixels are missing. A missing end
// marker may be harmless, so it is only counted in `num_warnings`, and has_every_scan decides later.
void refuse_lost_pixels(j_common_ptr decoder, int /*level*/) {
  const int code = decoder->err->msg_code;
  if (code == JWRN_JPEG_EOF) ++decoder->err->num_warnings;
  if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC) {
    refuse(decoder);
  }
}

// For a file without its end marker. A truncated scan gives a warning, so only wholly absent scans remain to be found.
bool has_every_scan(const jpeg_decompress_struct& decoder) {
  if (decoder.arith_code != FALSE) return false;  // arithmetic-coded scans may end early without a warning
  for (int c = 0; c < decoder.num_components; ++c) {
    if (decoder.comp_info[c].quant_table == nullptr) return false;
    if (decoder.progressive_mode == FALSE) continue;
    const auto& missing_bits = decoder.coef_bits[c];
    if (std::any_of(std::begin(missing_bits), std::end(missing_bits), [](int bits) { return bits != 0; })) return false;
  }
  return true;
}

int orientation_of(const jpeg_decompress_struct& decoder) {
  for (jpeg_saved_marker_ptr marker = decoder.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view block(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (block.starts_with("Exif")) return exif_orientation(block);
  }
  return 1;
}

// Converts CMYK to RGB. CMYK files follow Adobe, which stores 255 for no ink.
cv::Mat cmyk_to_rgb(const cv::Mat& cmyk) {
  std::vector<cv::Mat> inks;
  cv::split(cmyk, inks);
  for (std::size_t ink = 0; ink < 3; ++ink) inks[ink] = inks[ink].mul(inks[3], 1.0 / 255);
  cv::Mat rgb;
  cv::merge(inks.data(), 3, rgb);
  return rgb;
}

}  // namespace

Decoded decode_jpeg(std::string_view bytes, const ImageReading& reading) {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct decoder{};
  decoder.err = jpeg_std_error(&errors);
  errors.error_exit = refuse;
  errors.emit_message = refuse_lost_pixels;
  jpeg_create_decompress(&decoder);
  const std::unique_ptr<jpeg_decompress_struct, decltype(&jpeg_destroy_decompress)> owner(&decoder,
                                                                                          jpeg_destroy_decompress);
  jpeg_mem_src(&decoder, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_save_markers(&decoder, JPEG_APP0 + 1, 0xffff);
  jpeg_read_header(&decoder, TRUE);
  // A large JPEG is shrunk while it is decoded, and needs little memory, unless it is progressive: libjpeg then holds
  // all its coefficients.
  const double bytes_per_pixel = jpeg_has_multiple_scans(&decoder) != FALSE ? kBytesPerPixel : 0;
  const cv::Size size = checked_size(decoder.image_width, decoder.image_height, bytes_per_pixel, reading);

  const int side = std::max(size.width, size.height);
  decoder.scale_num = decoder.scale_denom = 1;
  for (int halved = side / 2; decoder.scale_denom < 8 && halved >= reading.max_side; halved /= 2) {
    decoder.scale_denom *= 2;
  }
  const bool cmyk = decoder.num_components == 4;
  decoder.out_color_space = cmyk ? JCS_CMYK : JCS_RGB;
  jpeg_start_decompress(&decoder);
  thread_local Canvas canvas;
  cv::Mat image = canvas.image({static_cast<int>(decoder.output_width), static_cast<int>(decoder.output_height)},
                               cmyk ? CV_8UC4 : CV_8UC3);
  while (decoder.output_scanline < decoder.output_height) {
    JSAMPROW row = image.ptr(static_cast<int>(decoder.output_scanline));
    jpeg_read_scanlines(&decoder, &row, 1);
  }
  if (errors.num_warnings > 0 && !has_every_scan(decoder)) throw BadImage("the JPEG data is cut short");
  return {.rgb = cmyk ? cmyk_to_rgb(image) : image, .orientation = orientation_of(decoder), .stored_size = size};
}

}  // namespace imk::io

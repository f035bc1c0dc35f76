#pragma once

#include <opencv2/core/mat.hpp>
#include <span>

#include "io/image/reading.hpp"
#include "mpi/communicator/serialization.hpp"

// Decodes image files into the pixels that feature extractors see.
namespace imk::io {

// Throws BadImage unless a file that starts with these bytes is of a format that imk decodes.
void require_image_format(std::string_view start);

// Whether the header declares samples other than unsigned bytes. False for a file that is not an image.
bool may_be_deep(std::span<const std::byte> file);

// Upright pixels from 0 to 255: bytes, or floats for deep files. They are valid until this thread decodes again.
struct Image {
  cv::Mat rgb;                  // if ImageReading::needs_rgb
  std::vector<cv::Mat> bands;   // if ImageReading::band_count > 0
  cv::Size original_size;       // upright, before shrinking
  bool far_from_range = false;  // the values of a deep image fit ImageReading::range badly
  bool more_pages = false;      // the file has pages that were not read
};

// Throws BadImage.
Image decode_image(std::span<const std::byte> bytes, const ImageReading& reading);
// Like decode_image, for pixels of any depth and channel count that are already in memory.
Image prepare_image(const cv::Mat& pixels, const ImageReading& reading);

// The properties of one image from which a corpus's band count and value range are chosen.
struct ImageSurvey {
  std::size_t bands = 0;     // gray counts as three; 0 for an unreadable file
  std::string band_problem;  // why the ImageReading cannot use the bands, or empty
  bool more_pages = false;
  bool deep = false;
  bool widened_bytes = false;  // the samples have 16 bits, and are all multiples of 257
  ValueRange extremes;         // robust_extremes of the deep bands in use; NaN if they hold no data

  static auto fields(auto& self) {
    return std::tie(self.bands, self.band_problem, self.more_pages, self.deep, self.widened_bytes, self.extremes);
  }
};
// Throws BadImage.
ImageSurvey survey_image(std::span<const std::byte> bytes, const ImageReading& reading);

}  // namespace imk::io

#pragma once

#include <opencv2/core/mat.hpp>
#include <span>

#include "io/image/reading.hpp"
#include "mpi/communicator/serialization.hpp"

namespace imk::io {

// Throws BadImage unless a file that starts with these bytes is of a format that imk decodes.
void require_image_format(std::string_view start);

// By its header alone. False for what is no image.
bool may_be_deep(std::span<const std::byte> file);

// Upright pixels from 0 to 255: bytes, or floats for deep files. They are valid until this thread's next call.
struct Image {
  cv::Mat rgb;                 // if the reading needs it
  std::vector<cv::Mat> bands;  // likewise
  cv::Size own_size;           // upright, before it was shrunk
  bool far_from_range = false;
  bool more_pages = false;  // that were not read
};

// These throw BadImage.
Image decode_image(std::span<const std::byte> bytes, const ImageReading& reading);
// From pixels of any depth and channels, as if a file had held them.
Image prepare_image(const cv::Mat& pixels, const ImageReading& reading);

// What one image says about its corpus.
struct ImageSurvey {
  std::size_t bands = 0;     // gray counts as three; 0 for an unreadable file
  std::string band_problem;  // why the reading cannot use them, if it cannot
  bool more_pages = false;
  bool deep = false, widened_bytes = false;  // the latter: 16 bits, all of them multiples of 257
  ValueRange extremes;                       // robustly, of the deep bands in use; NaN if they hold no data

  static auto fields(auto& self) {
    return std::tie(self.bands, self.band_problem, self.more_pages, self.deep, self.widened_bytes, self.extremes);
  }
};
// Throws BadImage.
ImageSurvey survey_image(std::span<const std::byte> bytes, const ImageReading& reading);

}  // namespace imk::io

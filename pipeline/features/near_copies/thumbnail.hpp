#pragma once

#include <array>
#include <cstdint>

namespace cv {
class Mat;
}

namespace imk {

// A small gray square of an image, which shows whether two images with near signatures are one picture.
struct Thumbnail {
  static constexpr std::size_t kLargestSide = 64;

  // Of gray or RGB pixels from 0 to 255.
  static Thumbnail of(const cv::Mat& pixels);

  int side = 0;  // no more than the image's shorter one
  std::array<std::uint8_t, kLargestSide * kLargestSide> levels{};
};

// Whether their fine detail agrees in every part, after some turn or mirror. Look-alikes, pages of one form and frames
// of a fixed camera agree only in some.
bool show_one_picture(const Thumbnail& first, const Thumbnail& second);

}  // namespace imk

#pragma once

#include <array>
#include <cstdint>

namespace cv {
class Mat;
}

namespace imk {

// A small gray square of an image, to check whether two images with close signatures show the same picture.
struct Thumbnail {
  static constexpr std::size_t kLargestSide = 64;

  // `pixels` are gray or RGB, from 0 to 255.
  static Thumbnail of(const cv::Mat& pixels);

  int side = 0;  // at most the image's shorter side
  std::array<std::uint8_t, kLargestSide * kLargestSide> levels{};
};

// Whether the fine detail agrees in every part of the thumbnails, after some rotation or mirroring. Look-alikes, pages
// of one form and frames of a fixed camera agree only in some parts.
bool show_same_picture(const Thumbnail& first, const Thumbnail& second);

}  // namespace imk

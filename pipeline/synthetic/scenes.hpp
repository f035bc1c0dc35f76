#pragma once

#include <cstdint>
#include <opencv2/core/mat.hpp>

namespace imk {

// One class of a synthetic corpus: an object with a random texture and outline.
class SyntheticObject {
 public:
  SyntheticObject(std::size_t label, cv::Size image_size, std::uint64_t seed);

  // An RGB picture of the object, in a random pose and light, on a cluttered background.
  [[nodiscard]] cv::Mat picture(std::size_t number) const;

 private:
  cv::Size size_;
  std::uint64_t seed_;
  cv::Mat texture_, outline_;
};

}  // namespace imk

#pragma once

#include <opencv2/core.hpp>

#include "mpi/communicator/serialization.hpp"

namespace imk::io {

// Both return the bytes of an image file.
Bytes encode_jpeg(const cv::Mat& rgb, int quality);
Bytes encode_png(const cv::Mat& gray_or_rgb);

}  // namespace imk::io

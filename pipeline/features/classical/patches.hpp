#pragma once

#include "pipeline/features/feature_type.hpp"

namespace imk {

// 7 x 7 luminance values less their mean, at unit contrast; that mean; and two chroma channels in 2 x 2 blocks.
constexpr std::size_t kPatchDimension = 49 + 1 + 8;

// Patches at every second pixel of a tiny image. A larger one is shrunk until the grid has at most `max_points`.
void describe_patches(const cv::Mat& image, std::size_t max_points, DescriptorSet& out);

}  // namespace imk

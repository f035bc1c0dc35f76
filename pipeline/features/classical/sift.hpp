#pragma once

#include "pipeline/features/feature_type.hpp"

namespace imk {

constexpr std::size_t kSiftDimension = 128;

// RootSIFT at OpenCV's difference-of-Gaussians keypoints, turned to each one's orientation.
void describe_sift(const cv::Mat& image, std::size_t max_points, DescriptorSet& out);
// Upright RootSIFT on a regular grid at several scales.
void describe_dense_sift(const cv::Mat& image, std::size_t max_points, DescriptorSet& out);

}  // namespace imk

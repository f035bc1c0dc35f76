#pragma once

#include "pipeline/features/feature_type.hpp"

// Jets on a grid, for images too small to have many corners.
namespace imk {

// Three colors; the brightness's slope and second derivatives at three scales; and two slopes of color.
constexpr std::size_t kDenseJet = 17;
// Then edges of four directions, in four cells around the point.
constexpr std::size_t kUprightJet = kDenseJet + 16;

// They do not change when the image turns, which suits textures and views from above.
void describe_dense_jets(const cv::Mat& image, std::size_t max_points, DescriptorSet& out);
// These see shapes too.
void describe_upright_jets(const cv::Mat& image, std::size_t max_points, DescriptorSet& out);

}  // namespace imk

// The descriptors that need no network. Each describe function appends at most `max_points` descriptors to `out`.
#pragma once

#include "pipeline/features/classical/planes.hpp"
#include "pipeline/features/extractor.hpp"

namespace imk {

// A jet is a vector of rotation-invariant color derivatives at one point. A first-order jet holds R, G and B, their
// gradient norms, and the signed roots of the red gradient's dot products with the green and the blue gradient.
constexpr std::size_t kFirstOrderJet = 8;
// Adds each channel's three second derivatives in the frame of its gradient.
constexpr std::size_t kSecondOrderJet = 17;
// Three colors, the brightness's slope and second derivatives at three scales, and two slopes of color.
constexpr std::size_t kDenseJet = 17;
// Adds the edge strengths of four directions, in four cells around the point.
constexpr std::size_t kUprightJet = kDenseJet + 16;
constexpr std::size_t kSiftDimension = 128;
// 7 x 7 luminance values less their mean, at unit contrast; that mean; and two chroma channels in 2 x 2 blocks.
constexpr std::size_t kPatchDimension = 49 + 1 + 8;

// Added to the brightness that opponent jets are divided by, so that noise in shadows is not amplified.
constexpr float kDark = 0.5F;
constexpr int kJetRadius = 6;
using JetFilters = GaussianFilters<kJetRadius>;

// The brightness, its slope and its three second derivatives. Then, for each of two opponent colors: its value, its
// derivatives along and across the brightness gradient, and its three second derivatives.
std::array<float, kSecondOrderJet> opponent_jet(const Planes& image, int x, int y, const JetFilters& filters);

// First-order and second-order jets at color Harris points.
void describe_jets(const cv::Mat& image, std::size_t max_points, DescriptorSet& out);
void describe_jets2(const cv::Mat& image, std::size_t max_points, DescriptorSet& out);
// Opponent jets at Harris points of several scales, so that an object's distance may vary.
void describe_opponent_jets(const cv::Mat& image, std::size_t max_points, DescriptorSet& out);
// Jets on a grid, for images too small to have many corners. Rotation invariance suits textures and views from above.
void describe_dense_jets(const cv::Mat& image, std::size_t max_points, DescriptorSet& out);
// Dense jets with upright edges, which also capture shape.
void describe_upright_jets(const cv::Mat& image, std::size_t max_points, DescriptorSet& out);
// RootSIFT at OpenCV's difference-of-Gaussians keypoints, rotated to each keypoint's orientation.
void describe_sift(const cv::Mat& image, std::size_t max_points, DescriptorSet& out);
// Upright RootSIFT on a regular grid at several scales.
void describe_dense_sift(const cv::Mat& image, std::size_t max_points, DescriptorSet& out);
// Patches at every second pixel of a tiny image. A larger image is shrunk until the grid fits `max_points`.
void describe_patches(const cv::Mat& image, std::size_t max_points, DescriptorSet& out);

// Describes each cell of a grid by every band's mean, deviation and root mean squared gradient.
std::unique_ptr<Extractor> make_spectral_extractor(const ExtractorSettings& settings);

}  // namespace imk

#pragma once

#include "pipeline/features/classical/planes.hpp"
#include "pipeline/features/feature_type.hpp"

// Rotation-invariant color differentials at color Harris points.
namespace imk {

// R, G, B; their gradient norms; the signed roots of the red gradient's products with green's and blue's.
constexpr std::size_t kFirstOrderJet = 8;
// Then, for each channel, the second derivatives along, between and across the gradient's directions.
constexpr std::size_t kSecondOrderJet = 17;

// Added to the brightness that opponent jets are divided by, so that noise in shadows is not blown up.
constexpr float kDark = 0.5F;
constexpr int kJetRadius = 6;
using JetFilters = GaussianFilters<kJetRadius>;

// The brightness, its slope and its three second derivatives. Then for each of two opponent colors its value, its
// derivatives along and across that slope, and its second ones.
std::array<float, kSecondOrderJet> opponent_jet(const Planes& image, int x, int y, const JetFilters& filters);

void describe_jets(const cv::Mat& image, std::size_t max_points, DescriptorSet& out);
void describe_jets2(const cv::Mat& image, std::size_t max_points, DescriptorSet& out);
// Of brightness and two opponent colors, which a z-score then weighs alike, in the frame of the brightness gradient.
// At Harris points of several scales, so that an object may come nearer or go farther.
void describe_opponent_jets(const cv::Mat& image, std::size_t max_points, DescriptorSet& out);

}  // namespace imk

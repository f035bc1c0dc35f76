#include "pipeline/features/near_copies/thumbnail.hpp"

#include <algorithm>
#include <opencv2/imgproc.hpp>

namespace imk {
namespace {

constexpr int kSide = Thumbnail::kLargestSide;
constexpr int kLargestShift = 4, kBlocksAcross = 4, kBlockSide = (kSide - 2 * kLargestShift) / kBlocksAcross;
constexpr double kThumbnailDarkOffset = 8;  // gray levels, so that the logarithm does not blow up the noise in shadows
constexpr double kDetailScale = 0.7, kEnergyScale = 2.8;  // in pixels of the smaller thumbnail
// Added to a block's energy, so that blocks that hold only noise agree. A pixel's mean energy is 1.
constexpr double kNoiseEnergy = 0.3 * kBlockSide * kBlockSide;
constexpr double kLeastAgreement = 0.7;

cv::Mat blurred(const cv::Mat& image, double scale) {
  cv::Mat smooth;
  cv::GaussianBlur(image, smooth, {}, scale);
  return smooth;
}

// The detail at `side` pixels across: a difference of Gaussians of the log image, divided by the local contrast.
cv::Mat detail_of(const Thumbnail& thumbnail, int side) {
  constexpr double kLeastEnergy = 1e-8;
  cv::Mat levels;
  cv::Mat(thumbnail.levels)
      .rowRange(0, thumbnail.side * thumbnail.side)
      .reshape(1, thumbnail.side)
      .convertTo(levels, CV_32F);
  cv::resize(levels, levels, {side, side}, 0, 0, cv::INTER_AREA);
  cv::resize(levels, levels, {kSide, kSide}, 0, 0, cv::INTER_LINEAR);
  cv::log(levels + kThumbnailDarkOffset, levels);
  const double pixel = static_cast<double>(kSide) / side;
  cv::Mat detail = blurred(levels, kDetailScale * pixel) - blurred(levels, 2 * kDetailScale * pixel);
  cv::Mat deviation = blurred(detail.mul(detail), kEnergyScale * pixel);
  cv::sqrt(deviation + cv::mean(deviation)[0] + kLeastEnergy, deviation);
  cv::normalize(detail / deviation, detail, /*alpha=*/kSide);  // the L2 norm at which a pixel's mean energy is 1
  return detail;
}

bool agrees_at_some_shift(const cv::Mat& first, const cv::Mat& second, const cv::Rect& block) {
  const double energy = cv::norm(first(block), cv::NORM_L2SQR) + kNoiseEnergy;
  const auto agrees_at = [&](cv::Point shift) {
    const cv::Mat shifted = second(block + shift);
    const double difference = cv::norm(first(block), shifted, cv::NORM_L2SQR);
    return 1 - difference / (energy + cv::norm(shifted, cv::NORM_L2SQR)) >= kLeastAgreement;
  };
  if (agrees_at({0, 0})) return true;
  for (int down = -kLargestShift; down <= kLargestShift; ++down) {
    for (int across = -kLargestShift; across <= kLargestShift; ++across) {
      if (agrees_at({across, down})) return true;
    }
  }
  return false;
}

bool agrees_in_every_block(const cv::Mat& first, const cv::Mat& second) {
  for (int row = 0; row < kBlocksAcross; ++row) {
    for (int column = 0; column < kBlocksAcross; ++column) {
      const cv::Rect block(kLargestShift + column * kBlockSide, kLargestShift + row * kBlockSide, kBlockSide,
                           kBlockSide);
      if (!agrees_at_some_shift(first, second, block)) return false;
    }
  }
  return true;
}

}  // namespace

Thumbnail Thumbnail::of(const cv::Mat& pixels) {
  Thumbnail thumbnail{.side = std::min({kSide, pixels.rows, pixels.cols})};
  cv::Mat gray = pixels, small;
  if (pixels.channels() == 3) cv::cvtColor(pixels, gray, cv::COLOR_RGB2GRAY);
  cv::resize(gray, small, {thumbnail.side, thumbnail.side}, 0, 0, cv::INTER_AREA);
  small.convertTo(cv::Mat(small.size(), CV_8U, thumbnail.levels.data()), CV_8U);
  return thumbnail;
}

bool show_same_picture(const Thumbnail& first, const Thumbnail& second) {
  constexpr int kRotationsAndMirrors = 8;
  const int side = std::min(first.side, second.side);
  const cv::Mat fixed = detail_of(first, side);
  cv::Mat oriented = detail_of(second, side);
  // Mirroring and transposing alternately passes through all eight orientations.
  for (int step = 0; step < kRotationsAndMirrors; ++step) {
    if (agrees_in_every_block(fixed, oriented)) return true;
    if (step % 2 == 0) {
      cv::flip(oriented, oriented, /*flipCode=*/1);
    } else {
      cv::transpose(oriented, oriented);
    }
  }
  return false;
}

}  // namespace imk

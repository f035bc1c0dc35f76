#include <cmath>
#include <opencv2/imgproc.hpp>

#include "pipeline/features/classical/dense_grid.hpp"
#include "pipeline/features/classical/descriptors.hpp"

namespace imk {
namespace {

constexpr int kSide = 7, kPatchRadius = kSide / 2;
constexpr std::size_t kPixels = std::size_t{kSide} * kSide;
// Added to a patch's squared norm, so that noise in a flat patch is not blown up to full contrast.
constexpr float kFaintPatch = 0.1F;
constexpr float kMeanWeight = 0.5F, kChromaWeight = 1.5F;

// `window` holds luminance and two chroma channels.
void write_patch(const cv::Mat& window, std::span<float> patch) {
  const auto luminance = patch.first(kPixels), chroma = patch.last(8);
  float mean = 0;
  for (int y = 0; y < kSide; ++y) {
    for (int x = 0; x < kSide; ++x) {
      luminance[y * kSide + x] = window.at<cv::Vec3f>(y, x)[0];
      mean += luminance[y * kSide + x];
    }
  }
  mean /= kPixels;
  for (float& value : luminance) value -= mean;
  const float scale = 1 / std::sqrt(squared_norm(luminance) + kFaintPatch);
  for (float& value : luminance) value *= scale;
  patch[kPixels] = kMeanWeight * (mean - 0.5F);
  for (int block = 0; block < 4; ++block) {
    cv::Vec3f sum;
    for (int i = 0; i < 16; ++i)
      sum += window.at<cv::Vec3f>(block / 2 * kPatchRadius + i / 4, block % 2 * kPatchRadius + i % 4);
    chroma[block] = kChromaWeight * (sum[1] / 16 - 0.5F);
    chroma[4 + block] = kChromaWeight * (sum[2] / 16 - 0.5F);
  }
}

}  // namespace

void describe_patches(const cv::Mat& image, std::size_t max_points, DescriptorSet& out) {
  const auto [size, points] = DenseGrid(image.size(), max_points);
  thread_local cv::Mat scaled, values, padded;
  cv::resize(image, scaled, size, 0, 0, cv::INTER_AREA);
  scaled.convertTo(values, CV_32F, 1.0 / 255);
  cv::cvtColor(values, values, cv::COLOR_RGB2YCrCb);
  cv::copyMakeBorder(values, padded, kPatchRadius, kPatchRadius, kPatchRadius, kPatchRadius, cv::BORDER_REPLICATE);
  for (const auto [x, y] : points) {
    write_patch(padded(cv::Rect(x, y, kSide, kSide)),
                out.add(kPatchDimension, (x + 0.5) / size.width, (y + 0.5) / size.height));
  }
}

}  // namespace imk

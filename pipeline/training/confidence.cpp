#include "pipeline/training/confidence.hpp"

#include <cmath>

namespace imk {
namespace {

constexpr double kGrowth = 1.5;
// The twentieth of these that --reject 0.05 cuts off is right to 0.3 points, as a standard error.
constexpr double kImages = 6000, kImagesPerClass = 10;
constexpr double kLargestShare = 0.2;
constexpr std::uint64_t kSeedOffset = 2;  // past those of the outer and the inner folds

// Drawing folds takes time as their number, so a small part of many images is taken as a part of a part.
constexpr double kMostPartsAtOnce = 16;

// The largest groups go to the first folds, and the last may stay empty. This is the last that does not.
Indices last_fold(const Workspace& workspace, const Indices& images, std::size_t parts, std::uint64_t seed) {
  const auto folds = stratified_folds(workspace.labels(images), pick(workspace.dataset.units, images), parts, seed);
  const int last = std::ranges::max(folds);
  Indices part;
  for (std::size_t i = 0; i < images.size(); ++i) {
    if (folds[i] == last) part.push_back(images[i]);
  }
  return part;
}

}  // namespace

bool outgrows_calibration(double train, double calibrated) { return train >= kGrowth * calibrated; }

double calibration_images(double train, double classes) {
  return std::min(kLargestShare * train, std::max(kImages, kImagesPerClass * classes));
}

Partition calibration_partition(const Workspace& workspace, Images train, std::uint64_t seed) {
  const auto size = static_cast<double>(train.size());
  mpi::World& world = workspace.job.world;
  const Shared<std::size_t> test = once_a_node(world, [&] {
    Indices images(train.begin(), train.end());
    double parts = size / calibration_images(size, static_cast<double>(workspace.class_count()));
    while (std::round(parts) > 1) {
      const double now = std::min(std::round(parts), kMostPartsAtOnce);
      images = last_fold(workspace, images, static_cast<std::size_t>(now), seed + kSeedOffset);
      parts /= now;
    }
    return images;
  });
  return {images_where(world, train, [&](std::size_t i) { return !std::ranges::binary_search(test, train[i]); }), test};
}

}  // namespace imk

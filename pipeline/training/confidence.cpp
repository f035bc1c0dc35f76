#include "pipeline/training/confidence.hpp"

#include <cmath>

namespace imk {
namespace {

constexpr double kGrowth = 1.5;
// The twentieth of these that --reject 0.05 cuts off is right to 0.3 points, as a standard error.
constexpr double kImages = 6000, kImagesPerClass = 10;
constexpr double kLargestShare = 0.2;
constexpr std::uint64_t kSeedOffset = 2;  // past those of the outer and the inner folds

}  // namespace

bool outgrows_calibration(double train, double calibrated) { return train >= kGrowth * calibrated; }

double calibration_images(double train, double classes) {
  return std::min(kLargestShare * train, std::max(kImages, kImagesPerClass * classes));
}

Partition calibration_partition(const Workspace& workspace, Images train, std::uint64_t seed) {
  const auto size = static_cast<double>(train.size());
  const auto parts = std::lround(size / calibration_images(size, static_cast<double>(workspace.class_count())));
  mpi::World& world = workspace.job.world;
  const Shared<int> folds = once_a_node(world, [&] {
    return stratified_folds(workspace.labels(train), pick(workspace.dataset.units, train),
                            static_cast<std::size_t>(parts), seed + kSeedOffset);
  });
  // The largest groups go to the first folds, and the last may stay empty.
  const int last = std::ranges::max(folds);
  return {images_where(world, train, [&](std::size_t i) { return folds[i] != last; }),
          images_where(world, train, [&](std::size_t i) { return folds[i] == last; })};
}

}  // namespace imk

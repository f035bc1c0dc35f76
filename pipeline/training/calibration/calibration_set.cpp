#include "pipeline/training/calibration/calibration_set.hpp"

#include <cmath>

#include "pipeline/arrays/random.hpp"
#include "pipeline/evaluation/folds.hpp"

namespace imk {
namespace {

constexpr double kGrowth = 1.5;
// With this many images, the 5% quantile of --reject 0.05 has a standard error of 0.3 percentage points.
constexpr double kImages = 6000, kImagesPerClass = 10;
constexpr double kLargestShare = 0.2;
constexpr std::uint64_t kSeedOffset = 2;  // the outer and the inner folds use the offsets 0 and 1

// Stratifying many images is slow on one rank. So whole units are first drawn at random, to about this multiple of the
// wanted size, and only their images are stratified.
constexpr double kMostParts = 5;

// Splits `images` into stratified folds, and returns the last fold that is large enough to calibrate on, or else the
// last that is not empty. The first folds have the largest groups, and the very first is never taken.
Indices last_fold(const Workspace& workspace, Images images, std::size_t parts, std::uint64_t seed) {
  const auto folds = stratified_folds(workspace.labels(images), pick(workspace.dataset.units, images), parts, seed);
  int last = std::ranges::max(folds);
  for (int fold = last; fold > 0; --fold) {
    if (static_cast<std::size_t>(std::ranges::count(folds, fold)) < kLeastCalibrationImages) continue;
    last = fold;
    break;
  }
  Indices part;
  for (std::size_t i = 0; i < images.size(); ++i) {
    if (folds[i] == last) part.push_back(images[i]);
  }
  return part;
}

}  // namespace

bool outgrows_tuning(double train, double tuned) { return train >= kGrowth * tuned; }

double calibration_set_size(double train, double classes) {
  return std::min(kLargestShare * train, std::max(kImages, kImagesPerClass * classes));
}

Indices draw_calibration_set(const Workspace& workspace, Images train, std::uint64_t seed) {
  mpi::World& world = workspace.job.world;
  const double wanted =
      calibration_set_size(static_cast<double>(train.size()), static_cast<double>(workspace.class_count()));
  const auto drawn = images_where(world, train, [&](std::size_t i) {
    Random random(seed + kSeedOffset, ~workspace.dataset.units[train[i]]);
    return random.uniform(0, static_cast<double>(train.size())) <= kMostParts * wanted;
  });
  // With few and large units, the random draw may give too few images.
  const Images images = static_cast<double>(drawn.size()) >= 2 * wanted ? Images(drawn) : train;
  const auto parts =
      static_cast<std::size_t>(std::min(std::round(static_cast<double>(images.size()) / wanted), 4 * kMostParts));
  const auto part = compute_per_node(world, [&] { return last_fold(workspace, images, parts, seed + kSeedOffset); });
  return part.size() < train.size() ? Indices(part.begin(), part.end()) : Indices();
}

Indices without_units_of(const Contents& seen, const Dataset& dataset, Indices calibration_set) {
  constexpr std::size_t kLeastLeft = 50;
  std::set<std::uint64_t> units;
  for (const std::uint64_t content : seen) {
    const std::size_t image = place_in(dataset.contents, content);
    if (image < dataset.size() && dataset.contents[image] == content) units.insert(dataset.units[image]);
  }
  const std::size_t dropped =
      std::erase_if(calibration_set, [&](std::size_t image) { return units.contains(dataset.units[image]); });
  return dropped > 0 && calibration_set.size() < kLeastLeft ? Indices() : calibration_set;
}

}  // namespace imk

#include "pipeline/training/confidence.hpp"

#include <cmath>
#include <set>

#include "pipeline/arrays/random.hpp"
#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/svm/precomputed.hpp"
#include "pipeline/svm/rescaling.hpp"

namespace imk {
namespace {

constexpr double kGrowth = 1.5;
// The twentieth of these that --reject 0.05 cuts off is right to 0.3 points, as a standard error.
constexpr double kImages = 6000, kImagesPerClass = 10;
constexpr double kLargestShare = 0.2;
constexpr std::uint64_t kSeedOffset = 2;  // past those of the outer and the inner folds

// Drawing folds takes one rank a long time. So a small part of many images is drawn from so many times as many, in
// random groups.
constexpr double kMostParts = 5;

// The largest groups go to the first folds, and the last may stay empty. This is the last that does not.
Indices last_fold(const Workspace& workspace, Images images, std::size_t parts, std::uint64_t seed) {
  const auto folds = stratified_folds(workspace.labels(images), pick(workspace.dataset.units, images), parts, seed);
  const int last = std::ranges::max(folds);
  Indices part;
  for (std::size_t i = 0; i < images.size(); ++i) {
    if (folds[i] == last) part.push_back(images[i]);
  }
  return part;
}

}  // namespace

void HeldOutValues::add(const Indices& more, const Matrix& their_values, std::size_t random_count, double size_ratio) {
  std::ranges::copy(indices_in({images.size(), images.size() + random_count}), std::back_inserter(random_rows));
  images.insert(images.end(), more.begin(), more.end());
  size_ratios.resize(images.size(), size_ratio);
  append_rows(values, their_values);
}

Confidence HeldOutValues::confidence(const Dataset& dataset, const Calibration& rule, bool balanced,
                                     const Indices& positive) const {
  if (images.empty()) return {.calibration = rule, .operating_point = {positive}};
  const Matrix random = rows_of(values, random_rows);
  const Calibration calibration =
      refit_calibration(rule, random, dataset.labels.subset(pick(images, random_rows)), balanced);
  Confidence found{calibration, Familiarity::of_held_out(random, random.rows)};
  if (positive.empty()) return found;
  // A threshold lies far out among the values, so it must allow for their wider spread under the fit's own SVMs.
  Matrix at_full_size = values;
  const std::vector<double> means = ColumnMoments(random).means;
  for (std::size_t r = 0; r < values.rows; ++r) {
    const double growth = std::pow(size_ratios[r], spreading_power);
    for (std::size_t c = 0; c < values.columns; ++c) {
      float& value = at_full_size.at(r)[c];
      if (value > kAbsentClass) value = static_cast<float>(means[c] + growth * (value - means[c]));
    }
  }
  found.operating_point =
      OperatingPoint::of_held_out(positive, calibration, at_full_size, dataset.labels.subset(images));
  return found;
}

bool outgrows_tuning(double train, double tuned) { return train >= kGrowth * tuned; }

double calibration_images(double train, double classes) {
  return std::min(kLargestShare * train, std::max(kImages, kImagesPerClass * classes));
}

Indices calibration_part(const Workspace& workspace, Images train, std::uint64_t seed) {
  mpi::World& world = workspace.job.world;
  const double wanted =
      calibration_images(static_cast<double>(train.size()), static_cast<double>(workspace.class_count()));
  const auto drawn = images_where(world, train, [&](std::size_t i) {
    Random random(seed + kSeedOffset, ~workspace.dataset.units[train[i]]);
    return random.uniform(0, static_cast<double>(train.size())) <= kMostParts * wanted;
  });
  const Images images =
      static_cast<double>(drawn.size()) >= 2 * wanted ? Images(drawn) : train;  // which few, large groups may fail
  const auto parts =
      static_cast<std::size_t>(std::min(std::round(static_cast<double>(images.size()) / wanted), 4 * kMostParts));
  const auto part = once_a_node(world, [&] { return last_fold(workspace, images, parts, seed + kSeedOffset); });
  return part.size() < train.size() ? Indices(part.begin(), part.end()) : Indices();
}

Indices apart_from(const Contents& choosers, const Dataset& dataset, Indices part) {
  constexpr std::size_t kLeastLeft = 50;
  std::set<std::uint64_t> units;
  for (const std::uint64_t content : choosers) {
    const std::size_t image = place_in(dataset.contents, content);
    if (image < dataset.size() && dataset.contents[image] == content) units.insert(dataset.units[image]);
  }
  const std::size_t dropped =
      std::erase_if(part, [&](std::size_t image) { return units.contains(dataset.units[image]); });
  return dropped > 0 && part.size() < kLeastLeft ? Indices() : part;
}

}  // namespace imk

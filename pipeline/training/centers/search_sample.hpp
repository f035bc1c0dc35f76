#pragma once

#include "pipeline/training/tuning/inner_folds.hpp"

namespace imk {

// The bounds of a search for discriminative centers, which keep its time from growing with the images or the classes.
struct SearchSize {
  explicit SearchSize(std::size_t class_count);

  static constexpr std::size_t kReferenceImages = 512;  // images that represent the rest, against every class
  static constexpr std::size_t kBackground = 1024;      // descriptors drawn from each inner fold's reference images

  std::size_t classes;  // the number of classes whose centers are searched
  // The limits below are totals over all classes.
  std::size_t sample, proposers;  // the images in the search sample, and those that propose candidates
  std::size_t candidates;
};

// The training images whose labels choose discriminative centers. Each image belongs to an inner fold, and does not
// affect the centers with which tuning evaluates that fold.
struct SearchSample {
  // Collective. Draws the images from `train`. Their inner folds agree with those of `tuned`.
  SearchSample(const Workspace& workspace, Images train, const TuningSample& tuned, std::uint64_t seed);

  Indices classes;  // the classes whose centers are searched
  Indices images;   // ascending, and so in random order; the reference images come first
  Targets labels;
  std::vector<std::uint64_t> units;
  std::vector<int> folds;

  [[nodiscard]] std::size_t reference_count() const { return std::min(images.size(), SearchSize::kReferenceImages); }
  // Those of the first `count` images that are not in the inner fold `held_out_fold`, which may be kNoInnerFold.
  [[nodiscard]] Indices first_without(std::size_t held_out_fold, std::size_t count) const;
};

}  // namespace imk

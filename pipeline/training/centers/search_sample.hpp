#pragma once

#include "pipeline/training/tuning/inner_folds.hpp"

namespace imk {

// The bounds of a search for discriminative centers, which keep its time from growing with the images or the classes.
struct SearchSize {
  explicit SearchSize(std::size_t class_count);

  static constexpr std::size_t kRivals = 512;       // images that stand for the rest, against every class
  static constexpr std::size_t kBackground = 1024;  // descriptors of each inner fold's rivals

  std::size_t classes;  // that get centers of their own
  // These three are for all classes together.
  std::size_t sample, proposers;  // images
  std::size_t candidates;
};

// The training images whose labels choose discriminative centers. Each belongs to an inner fold, and has no say in the
// centers by which tuning judges that fold.
struct SearchSample {
  // Collective. They come from `train`, and agree with the inner folds of `tuned`.
  SearchSample(const Workspace& workspace, Images train, const TuningSample& tuned, std::uint64_t seed);

  Indices classes;  // that are searched
  Indices images;   // ascending, and so in random order. The first ones are the rivals.
  Targets labels;
  std::vector<std::uint64_t> units;
  std::vector<int> folds;

  [[nodiscard]] std::size_t rivals() const { return std::min(images.size(), SearchSize::kRivals); }
};

}  // namespace imk

#pragma once

#include "pipeline/shards/workspace.hpp"

namespace imk {

// Tuning cross-validates on this many folds of the training images.
constexpr std::size_t kInnerFolds = 3;
constexpr double kInnerTrainShare = 1 - 1.0 / kInnerFolds;
// Used as an inner fold's number, this means that no fold is held out.
constexpr std::size_t kNoInnerFold = kInnerFolds;

// The training images that tuning sees, and their inner folds. The images of one unit (a group, or copies of one image)
// are in the same fold.
class TuningSample {
 public:
  TuningSample(const Workspace& workspace, Indices sampled, std::uint64_t seed);

  [[nodiscard]] Indices images_of_fold(int fold) const;
  // The inner fold of any training image, by its unit. A unit outside the sample gets a random fold.
  [[nodiscard]] int fold_of_unit(std::uint64_t unit) const;

  Indices images;          // ascending
  std::vector<int> folds;  // of each image

 private:
  std::map<std::uint64_t, int> folds_of_units_;
  std::uint64_t seed_;
};

}  // namespace imk

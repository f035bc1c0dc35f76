#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "pipeline/arrays/matrix.hpp"

namespace imk {

// A point of the ROC and precision-recall curves. An image is predicted positive if its score reaches the threshold.
struct CurvePoint {
  double threshold = 0, recall = 0, false_positive_rate = 0, precision = 0;
};

// How well a score ranks a class's members above the other images. Only members are sorted, so a rare class is quick.
class Ranking {
 public:
  // An image is a member if its flag is not 0.
  Ranking(std::span<const float> scores, std::span<const std::uint8_t> membership);

  [[nodiscard]] std::size_t members() const { return members_from_[0]; }
  [[nodiscard]] std::size_t others() const { return others_from_[0]; }
  // Twice DeLong's placement: the number of correctly ordered pairs of a member and another image that include this
  // image, where a tie counts half.
  [[nodiscard]] std::uint64_t doubled_placement(std::size_t image, bool is_member) const;
  // 0 without members.
  [[nodiscard]] double average_precision() const;
  // For each of `steps` even steps of recall, the point with the highest threshold that reaches it. Points may repeat.
  [[nodiscard]] std::vector<CurvePoint> curve(std::size_t steps) const;

 private:
  [[nodiscard]] CurvePoint at_level(std::size_t level) const;

  std::vector<float> levels_;  // the members' distinct scores, ascending
  // The slot of each image: 2k + 1 if its score is level k, and 2k if its score lies between the levels k - 1 and k.
  std::vector<std::uint32_t> slots_;
  std::vector<std::size_t> members_from_, others_from_;  // the count in each slot and above, and then a 0
};

// A ranking of images that several models have scored, one for each fold. The models' scores need not share a scale, so
// images are compared only within a fold, and a fold is weighted by its pairs of a member and another image.
struct RankingInFolds {
  // `folds` lists the images of each fold. An image in no fold has no pairs.
  RankingInFolds(std::span<const float> scores, std::span<const std::uint8_t> membership,
                 const std::vector<Indices>& folds, std::size_t curve_steps);

  double auc = NAN;  // the fraction of the pairs that are in the right order
  // For each image, how far it moves the AUC, to first order: DeLong's components.
  std::vector<double> influences;
  std::vector<CurvePoint> curve;  // the folds' mean at each step of recall; empty without pairs
};

}  // namespace imk

#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "pipeline/arrays/matrix.hpp"

namespace imk {

// What a threshold does, which takes the images whose scores reach it.
struct CurvePoint {
  double threshold = 0, recall = 0, false_positive_rate = 0, precision = 0;
};

// How well a score puts a class's members above the other images. Only the members are sorted, so a rare class is
// quick.
class Ranking {
 public:
  // An image is a member if its flag is not 0.
  Ranking(std::span<const float> scores, std::span<const std::uint8_t> membership);

  [[nodiscard]] std::size_t members() const { return members_from_[0]; }
  [[nodiscard]] std::size_t others() const { return others_from_[0]; }
  // Twice the number of an image's pairs with the other side that are in the right order, where a tie counts half:
  // DeLong's placement.
  [[nodiscard]] std::uint64_t doubled_placement(std::size_t image, bool is_member) const;
  // 0 without members.
  [[nodiscard]] double average_precision() const;
  // At the highest threshold that reaches each of `steps` even steps of recall. Neighbors may be the same point.
  [[nodiscard]] std::vector<CurvePoint> curve(std::size_t steps) const;

 private:
  [[nodiscard]] CurvePoint at_level(std::size_t level) const;

  std::vector<float> levels_;  // the members' distinct scores, ascending
  // Slot 2k + 1 has the images at level k, and slot 2k those between it and the one below.
  std::vector<std::uint32_t> slots_;
  std::vector<std::size_t> members_from_, others_from_;  // in each slot and above, and 0 last
};

// The same for images that several models have scored, one for each fold. Their scores need not share a scale, so
// images are compared only within a fold, and a fold counts by its pairs of a member and another image.
struct RankingInFolds {
  // `folds` list the images. An image in none has no pairs.
  RankingInFolds(std::span<const float> scores, std::span<const std::uint8_t> membership,
                 const std::vector<Indices>& folds, std::size_t curve_steps);

  double auc = NAN;  // the share of the pairs that are in the right order
  // For each image, how far it moves the AUC, to first order: DeLong's components.
  std::vector<double> pulls;
  std::vector<CurvePoint> curve;  // the folds' mean at each step of recall; empty without pairs
};

}  // namespace imk

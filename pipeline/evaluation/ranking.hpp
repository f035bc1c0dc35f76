#pragma once

#include <cstdint>
#include <span>
#include <vector>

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
  // The share of pairs of a member and another image that are in the right order, where a tie counts half. It is NaN
  // without such pairs.
  [[nodiscard]] double auc() const;
  // Twice the number of an image's own pairs that are: DeLong's placement.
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

}  // namespace imk

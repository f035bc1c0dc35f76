// Finding the signatures that lie near each other, without comparing all pairs. Every sum is of whole numbers that a
// float holds exactly, so each CPU finds the same.
#pragma once

#include <cmath>
#include <tuple>

#include "pipeline/arrays/matrix.hpp"
#include "pipeline/features/near_copies/signature.hpp"

namespace imk {

// The squared distance of two unrelated signatures.
constexpr float kUnrelated = 2 * kSignatureLength * kSignatureLength;

// An image, in one of the eight ways to mirror it and turn it by right angles.
struct TurnedSignature {
  Signature signature;
  std::uint32_t image = 0;
  std::uint8_t turn = 0;
};

// One order of the images, in which near ones tend to stand together. Half of the shuffles first give each image a
// standard turn, which its turned copies share.
class Shuffle {
 public:
  static constexpr std::size_t kCount = 8;
  // An image is compared with the others of its block, which is a run of at most so many in that order.
  static constexpr std::size_t kBlock = 512;

  explicit Shuffle(std::size_t number);

  [[nodiscard]] bool turns() const { return turning_.columns > 0; }
  // Sets their turns, and gives the codes that they are ordered by.
  [[nodiscard]] std::vector<std::uint32_t> codes_of(std::span<TurnedSignature> images) const;

 private:
  Matrix turning_, directions_;  // each has a column for a direction
};

struct Neighbor {
  float distance = 0;  // squared
  std::uint32_t image = 0;

  auto operator<=>(const Neighbor&) const = default;  // NOLINT(modernize-use-nullptr)
};

// What has been seen around one image.
struct Neighborhood {
  static constexpr std::size_t kSize = 32;

  std::vector<Neighbor> nearest;  // ascending
  float outskirts = kUnrelated;   // the distance within which three quarters of a block lay

  // The result does not depend on the order of the calls.
  void add(const Neighborhood& more);
  // No farther image can join the nearest.
  [[nodiscard]] float limit() const { return nearest.size() < kSize ? HUGE_VALF : nearest.back().distance; }
  // Two images are near-copies if each lies within the other's reach. That is short where many images look alike, so
  // plain shapes do not chain together.
  [[nodiscard]] float reach() const;

  static auto fields(auto& self) { return std::tie(self.nearest, self.outskirts); }
};

// What a block shows of the neighborhoods of some of its images, which are given by their positions. `limits` has
// that of each image so far, by its number.
std::vector<Neighborhood> neighborhoods_in(std::span<const TurnedSignature> block, const Indices& wanted,
                                           std::span<const float> limits);

}  // namespace imk

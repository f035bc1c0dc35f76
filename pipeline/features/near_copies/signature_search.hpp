// Finds close signatures by locality-sensitive hashing, without comparing all pairs. Every sum is of whole numbers that
// a float holds exactly, so every CPU gets the same result.
#pragma once

#include <cmath>
#include <tuple>

#include "pipeline/arrays/matrix.hpp"
#include "pipeline/features/near_copies/signature.hpp"

namespace imk {

// The squared distance of two unrelated signatures.
constexpr float kUnrelated = 2 * kSignatureLength * kSignatureLength;

// An image's signature, in one of the eight orientations that mirroring and rotating by right angles give.
struct OrientedSignature {
  Signature signature;
  std::uint32_t image = 0;
  std::uint8_t orientation = 0;  // 0 leaves the image as it is
};

// One hash function. Sorting images by their hash codes tends to put close signatures together. Every second function
// first brings each image into a canonical orientation, which its rotated and mirrored copies share.
class SignatureHash {
 public:
  static constexpr std::size_t kCount = 8;
  // The sorted images are cut into blocks of at most this many, and compared only within a block.
  static constexpr std::size_t kBlock = 512;

  explicit SignatureHash(std::size_t number);

  [[nodiscard]] bool reorients() const { return orientation_scores_.columns > 0; }  // whether it reorients images
  // Sets each image's orientation, and returns the hash codes.
  [[nodiscard]] std::vector<std::uint32_t> codes_of(std::span<OrientedSignature> images) const;

 private:
  Matrix orientation_scores_, directions_;  // a column for each orientation, and for each hash direction
};

struct Neighbor {
  float distance = 0;  // squared
  std::uint32_t image = 0;

  auto operator<=>(const Neighbor&) const = default;  // NOLINT(modernize-use-nullptr)
};

// The nearest neighbors of one image that have been found so far.
struct Neighborhood {
  static constexpr std::size_t kSize = 32;

  std::vector<Neighbor> nearest;      // ascending
  float upper_quartile = kUnrelated;  // the upper quartile of the distances to a block's images; the least so far

  // Merges the findings of another block. The result does not depend on the order of the calls.
  void add(const Neighborhood& more);
  // The distance beyond which no image can join `nearest`.
  [[nodiscard]] float limit() const { return nearest.size() < kSize ? HUGE_VALF : nearest.back().distance; }
  // Two images are near-copies if each lies within the other's reach. The reach is short where many images look alike,
  // so that plain shapes do not chain together.
  [[nodiscard]] float reach() const;

  static auto fields(auto& self) { return std::tie(self.nearest, self.upper_quartile); }
};

// The neighborhoods, within `block`, of the images at the positions `wanted`. `limits` holds every image's
// Neighborhood::limit() so far, indexed by image.
std::vector<Neighborhood> neighborhoods_in(std::span<const OrientedSignature> block, const Indices& wanted,
                                           std::span<const float> limits);

}  // namespace imk

#pragma once

#include "pipeline/features/near_copies/signature_search.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// Of some inputs, held once a node.
struct Signatures {
  Signature operator[](std::size_t input) const { return values.subspan(rows[input] * size, size); }

  Shared<std::int8_t> values;
  Shared<std::uint32_t> rows;  // of each input; the first row is zeros
  std::size_t size = 0;
};

// Collective. The neighborhoods of this rank's even share of the images, among those that take part and have a pattern.
// Training images have only each other for neighbors, so that test images have no say in the model.
using ImageTest = std::function<bool(std::size_t image)>;
std::vector<Neighborhood> find_neighborhoods(Job& job, const Signatures& signatures, const ImageTest& takes_part,
                                             const ImageTest& is_test);

// The bytes that this takes for an image: once a node, and on the rank that owns it.
constexpr double kNeighborNodeBytes = kSignatureSize + 48;
constexpr double kNeighborOwnBytes = 2 * kSignatureSize + sizeof(Neighbor) * Neighborhood::kSize + 136;

}  // namespace imk

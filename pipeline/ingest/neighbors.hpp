#pragma once

#include "pipeline/features/near_copies/signature_search.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// The signatures of some inputs, held once per node.
struct Signatures {
  Signature operator[](std::size_t input) const { return values.subspan(rows[input] * size, size); }

  Shared<std::int8_t> values;
  Shared<std::uint32_t> rows;  // each input's row in `values`; row 0 is all zeros
  std::size_t size = 0;
};

using ImageTest = std::function<bool(std::size_t image)>;
// Collective. The approximate nearest neighbors of this rank's block of the images, among the images that take part
// and have a nonzero signature. Training images get only training neighbors, so test images cannot affect the model.
// The result is stored in `folder`, under the hash of all that it depends on.
std::vector<Neighborhood> find_neighborhoods(Job& job, const Signatures& signatures, const ImageTest& takes_part,
                                             const ImageTest& is_test, const io::Path& folder);

// Bytes per image that the search needs: once on each node, and on the rank that owns the image.
constexpr double kNeighborNodeBytes = kSignatureSize + 48;
constexpr double kNeighborOwnerBytes = 2 * kSignatureSize + sizeof(Neighbor) * Neighborhood::kSize + 136;

}  // namespace imk

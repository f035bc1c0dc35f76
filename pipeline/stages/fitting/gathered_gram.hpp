#pragma once

#include "pipeline/stages/fitting/block_source.hpp"

namespace imk {

struct GramTile {
  mpi::Range rows, columns;

  [[nodiscard]] std::size_t area() const { return rows.size() * columns.size(); }
  [[nodiscard]] bool diagonal() const { return rows.first == columns.first; }
};
// The tiles of a lower triangle. They depend on the size and the kernel, never on the rank count.
std::vector<GramTile> lower_tiles(std::size_t size, KernelKind kind);

// A weighted sum of layers.
using LayerMix = std::vector<std::pair<std::size_t, double>>;

// The Gram matrices of some images, one layer for each sigma and term: computed in tiles across ranks, and held once a
// node. The constructor and `for_libsvm` are collective.
class GatheredGram {
 public:
  GatheredGram(BlockSource& source, const Indices& images, const KernelTerms& terms);

  // Valid until the next call, since libsvm's layout takes 16 bytes an entry.
  PrecomputedGram for_libsvm(const LayerMix& mix);
  [[nodiscard]] Matrix matrix(const LayerMix& mix) const;

 private:
  [[nodiscard]] std::vector<float> mixed(std::size_t tile, const LayerMix& mix) const;

  Job& job_;
  std::size_t size_;
  std::vector<GramTile> tiles_;
  Indices starts_{0};
  std::unique_ptr<mpi::SharedArray<float>> values_;
  std::unique_ptr<mpi::SharedArray<GramCell>> cells_;
};

// The one layer of terms that each have one sigma.
inline LayerMix only_layer() { return {{0, 1.0}}; }

}  // namespace imk

#pragma once

#include <memory>

#include "mpi/world/shared_array.hpp"
#include "pipeline/costs/effort.hpp"
#include "pipeline/costs/workload.hpp"
#include "pipeline/model/encoder.hpp"
#include "pipeline/runtime/journal.hpp"
#include "pipeline/runtime/tasks.hpp"
#include "pipeline/svm/precomputed.hpp"

namespace imk {

struct GramTile {
  Range rows, columns;

  [[nodiscard]] std::size_t area() const { return rows.size() * columns.size(); }
  [[nodiscard]] bool diagonal() const { return rows.first == columns.first; }
};

// The tiles of a lower triangle. They depend on the size and the kernel, never on the rank count.
std::vector<GramTile> lower_tiles(std::size_t size, KernelKind kind);

// The Gram matrices of some images: one layer for each sigma and term. Each rank keeps the tiles that it computed. A
// mix, a weighted sum of layers, is gathered where it is needed. The constructor and the methods are collective.
class TiledGram {
 public:
  // `key` identifies the values in checkpoints.
  TiledGram(Job& job, Journal& journal, const io::Key& key, const Encoder& encoder, const Encoded& encodings,
            const KernelTerms& terms);

  // Assigns `problems` to the fewest nodes that give each problem a thread, and gathers the mix on each of those nodes.
  // The result is valid there until the next call.
  PrecomputedGram for_libsvm(const LayerMix& mix, Tasks& problems);
  // Sends each row of the mix to the rank `owners[row]`, which calls `take` for each segment of the row, on any thread.
  using TakeRow = std::function<void(std::size_t row, std::size_t first_column, std::span<const float> values)>;
  void scatter_rows(const LayerMix& mix, const Indices& owners, const TakeRow& take);
  // Gathers the mix on the root. The other ranks get an empty matrix.
  Matrix matrix(const LayerMix& mix) { return matrix(mix, first_indices(size_), 0); }
  // Gathers only the rows and columns `images`, on the rank `receiver`.
  Matrix matrix(const LayerMix& mix, const Indices& images, std::size_t receiver);

 private:
  using Place = std::function<void(const GramTile&, const float* values)>;

  [[nodiscard]] std::vector<float> mixed(std::size_t tile, const LayerMix& mix) const;
  // Sends this rank's tiles to `receivers`. Calls `place`, on any thread, for each tile that arrives, and for the local
  // tiles if this rank is a receiver.
  void deliver(const LayerMix& mix, Indices receivers, const Place& place);

  Job& job_;
  std::size_t size_;
  std::vector<GramTile> tiles_;
  std::vector<std::vector<float>> blocks_;  // the layers of each tile; empty for the tiles of other ranks
  std::unique_ptr<mpi::SharedArray<double>> cells_;
  std::size_t nodes_with_cells_ = 0;
};

// Bytes of one layer's tiles, over all ranks.
double tile_bytes(double images);

// Bytes per node for the images' replicated encodings, and for the node's part of the tiles.
Memory gathered_memory(const Workload& work, double images, double layers);

// The mix for terms that each have one sigma, and so add up to a single layer.
inline LayerMix only_layer() { return {{0, 1.0}}; }

}  // namespace imk

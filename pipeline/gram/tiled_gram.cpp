#include "pipeline/gram/tiled_gram.hpp"

#include <algorithm>
#include <utility>

#include "pipeline/arrays/parallel.hpp"
#include "pipeline/runtime/distributed_matrix.hpp"

namespace imk {

std::vector<GramTile> lower_tiles(std::size_t size, KernelKind kind) {
  // Small tiles balance better, and tall ones spend less on packing their columns. A Matching entry costs a hundred IM
  // entries.
  const std::size_t width = kind == KernelKind::kMatching || size < 8000 ? 48 : 96;
  const std::size_t height = kind == KernelKind::kMatching ? 48 : 384;
  std::vector<GramTile> tiles;
  for (std::size_t left = 0; left < size; left += width) {
    for (std::size_t top = left; top < size; top += height) {
      tiles.push_back({{top, std::min(size, top + height)}, {left, std::min(size, left + width)}});
    }
  }
  return tiles;
}

TiledGram::TiledGram(Job& job, Journal& journal, const io::Key& key, const Encoder& encoder, const Encoded& encodings,
                     const KernelTerms& terms)
    : job_(job), size_(encodings.size()), tiles_(lower_tiles(size_, encoder.kernel().kind)), blocks_(tiles_.size()) {
  const auto timer = job_.time("gram");
  Tasks tasks{"Gram blocks"};
  for (const GramTile& tile : tiles_) {
    const std::size_t above_diagonal = tile.diagonal() ? tile.columns.size() * tile.columns.size() / 3 : 0;
    tasks.costs.push_back(static_cast<double>(tile.area() - above_diagonal));
  }
  run_tasks(job_, tasks, [&](std::size_t t) {
    const GramTile& tile = tiles_[t];
    blocks_[t] = journal.remember(
        key.with(tile.rows.first, tile.rows.last, tile.columns.first, tile.columns.last),
        [&] { return encoder.block(terms, encodings, tile.rows, encodings, tile.columns, tile.diagonal()); });
  });
}

std::vector<float> TiledGram::mixed(std::size_t tile, const LayerMix& mix) const {
  std::vector<float> sum(tiles_[tile].area());
  mix_layers(mix, blocks_[tile].data(), sum.size(), sum);
  return sum;
}

void TiledGram::deliver(const LayerMix& mix, Indices receivers, const Place& place) {
  Indices local = first_indices(tiles_.size());
  std::erase_if(local, [&](std::size_t tile) { return blocks_[tile].empty(); });
  const auto starts_of = [&](const Indices& tiles) {
    Indices starts{0};
    for (const std::size_t tile : tiles) starts.push_back(starts.back() + tiles_[tile].area());
    return starts;
  };

  const bool is_receiver = std::erase(receivers, job_.world.rank()) > 0;
  Indices starts = starts_of(local);
  std::vector<float> values(receivers.empty() ? 0 : starts.back());
  parallel_for(local.size(), [&](std::size_t i) {
    const auto tile = mixed(local[i], mix);
    if (is_receiver) place(tiles_[local[i]], tile.data());
    if (!receivers.empty()) std::copy(tile.begin(), tile.end(), &values[starts[i]]);
  });

  const Indices arrived = job_.world.multicast(local, receivers);
  values = job_.world.multicast(values, receivers);
  starts = starts_of(arrived);
  parallel_for(arrived.size(), [&](std::size_t i) { place(tiles_[arrived[i]], &values[starts[i]]); });
}

void TiledGram::scatter_rows(const LayerMix& mix, const Indices& owners, const TakeRow& take) {
  mpi::Exchange<RowSegment> exchange(job_.world);
  const auto post = [&](std::size_t row, std::size_t first_column, std::span<const float> values) {
    if (owners[row] == job_.world.rank()) return take(row, first_column, values);
    exchange.post(owners[row], {row, first_column, {values.begin(), values.end()}});
  };
  parallel_for(tiles_.size(), [&](std::size_t t) {
    if (blocks_[t].empty()) return;
    const auto [rows, columns] = tiles_[t];
    const std::vector<float> values = mixed(t, mix);
    // By symmetry, a row consists of its values up to the diagonal, and its column's values below the diagonal.
    for (std::size_t r = rows.first; r < rows.last; ++r) {
      const std::size_t length = std::min(columns.last, r + 1) - columns.first;
      post(r, columns.first, std::span(values).subspan((r - rows.first) * columns.size(), length));
    }
    std::vector<float> column;
    for (std::size_t c = columns.first; c < columns.last; ++c) {
      const std::size_t top = std::max(rows.first, c + 1);
      column.clear();
      for (std::size_t r = top; r < rows.last; ++r) {
        column.push_back(values[(r - rows.first) * columns.size() + c - columns.first]);
      }
      if (!column.empty()) post(c, top, column);
    }
  });

  exchange.receive([&](const RowSegment& arrived) { take(arrived.row, arrived.first_column, arrived.values); });
}

PrecomputedGram TiledGram::for_libsvm(const LayerMix& mix, Tasks& problems) {
  const auto timer = job_.time("svm");
  mpi::World& world = job_.world;
  Indices receivers;  // one rank of each node that solves
  double threads = 0;
  while (receivers.size() < world.nodes() && threads < static_cast<double>(problems.costs.size())) {
    const std::size_t node = receivers.size();
    const Indices& ranks = world.ranks_of(node);
    receivers.push_back(node == world.node() ? world.rank() : ranks[world.rank() % ranks.size()]);
    threads += job_.node_threads[node];
  }
  problems.nodes = assign_to_nodes(job_, problems.costs, receivers.size());

  const std::size_t size = world.node() < receivers.size() ? size_ : 0;
  if (std::exchange(nodes_with_cells_, receivers.size()) != receivers.size()) {
    cells_.reset();
    cells_ = std::make_unique<mpi::SharedArray<double>>(world, PrecomputedGram::cells_for(size));
  }
  cells_->publish();  // waits until no rank reads the previous mix
  const PrecomputedGram gram(cells_->values(), size);
  deliver(mix, receivers, [&](const GramTile& tile, const float* values) {
    gram.set_block(tile.rows.first, tile.columns.first, tile.rows.size(), tile.columns.size(), values);
  });
  cells_->publish();
  return gram;
}

Matrix TiledGram::matrix(const LayerMix& mix, const Indices& images, std::size_t receiver) {
  constexpr std::size_t kLeftOut = SIZE_MAX;
  Indices places(size_, kLeftOut);
  for (std::size_t place = 0; place < images.size(); ++place) places[images[place]] = place;
  Matrix gram = job_.world.rank() == receiver ? Matrix(images.size(), images.size()) : Matrix();
  deliver(mix, {receiver}, [&](const GramTile& tile, const float* values) {
    const auto& [rows, columns] = tile;
    for (std::size_t r = rows.first; r < rows.last; ++r) {
      for (std::size_t c = columns.first; c < std::min(columns.last, r + 1); ++c) {
        if (places[r] == kLeftOut || places[c] == kLeftOut) continue;
        const float value = values[(r - rows.first) * columns.size() + c - columns.first];
        gram.at(places[r])[places[c]] = gram.at(places[c])[places[r]] = value;
      }
    }
  });
  return gram;
}

double tile_bytes(double images) {
  constexpr double kCoveredShare = 0.55;  // of the square: its lower half, and what diagonal tiles reach over
  return kCoveredShare * kFloatBytes * images * images;
}

Memory gathered_memory(const Workload& work, double images, double layers) {
  const double tiles = layers * tile_bytes(images) / work.nodes;
  const double unsaved = std::min(tiles, work.journals());
  const double encodings = images * work.encoding_bytes();
  return {.least = encodings + tiles + unsaved, .shared = encodings};
}

}  // namespace imk

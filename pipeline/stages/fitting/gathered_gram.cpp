#include "pipeline/stages/fitting/gathered_gram.hpp"

#include <algorithm>

#include "pipeline/arrays/parallel.hpp"
#include "pipeline/stages/runtime/tasks.hpp"

namespace imk {

std::vector<GramTile> lower_tiles(std::size_t size, KernelKind kind) {
  // Large tiles spend less on packing, small ones balance better. A Matching entry costs a hundred IM entries.
  constexpr std::size_t kUnit = 48;
  const std::size_t side = kind == KernelKind::kMatching ? kUnit : kUnit * (size < 600 ? 2 : (size < 4000 ? 4 : 8));
  std::vector<GramTile> tiles;
  for (std::size_t top = 0; top < size; top += side) {
    for (std::size_t left = 0; left <= top; left += side) {
      tiles.push_back({{top, std::min(size, top + side)}, {left, std::min(size, left + side)}});
    }
  }
  return tiles;
}

GatheredGram::GatheredGram(BlockSource& source, const Indices& images, const KernelTerms& terms)
    : job_(source.job()), size_(images.size()), tiles_(lower_tiles(size_, source.encoder().kernel().kind)) {
  const Encoded items = source.gather(images);
  const auto timer = job_.time("gram");
  Tasks tasks{"Gram blocks"};
  for (const GramTile& tile : tiles_) {
    starts_.push_back(starts_.back() + tile.area() * layer_count(terms));
    tasks.costs.push_back(static_cast<double>(tile.area()) * (tile.diagonal() ? 0.65 : 1));
  }
  values_ = std::make_unique<mpi::SharedArray<float>>(job_.world, starts_.back());
  const io::Key key = source.key(images, terms);
  run_tasks(job_, tasks, [&](std::size_t t) {
    const GramTile& tile = tiles_[t];
    const auto block = source.journal().remember(key.with(tile.rows.first, tile.columns.first, tile.area()), [&] {
      return source.encoder().block(terms, items, tile.rows, items, tile.columns, tile.diagonal());
    });
    std::copy(block.begin(), block.end(), &values_->values()[starts_[t]]);
  });
  values_->merge();
}

std::vector<float> GatheredGram::mixed(std::size_t tile, const LayerMix& mix) const {
  std::vector<float> sum(tiles_[tile].area());
  for (const auto& [layer, weight] : mix) {
    const float* values = &values_->values()[starts_[tile] + layer * sum.size()];
    for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += static_cast<float>(weight) * values[i];
  }
  return sum;
}

PrecomputedGram GatheredGram::for_libsvm(const LayerMix& mix) {
  const auto timer = job_.time("svm");
  if (!cells_) cells_ = std::make_unique<mpi::SharedArray<GramCell>>(job_.world, PrecomputedGram::cells_for(size_));
  cells_->publish();  // no rank still reads the previous mix
  const PrecomputedGram gram(cells_->values(), size_);
  const mpi::Range mine = mpi::even_share(tiles_.size(), job_.world.node_rank(), job_.world.node_size());
  parallel_for(mine.size(), [&](std::size_t i) {
    const GramTile& tile = tiles_[mine.first + i];
    gram.set_block(tile.rows.first, tile.columns.first, tile.rows.size(), tile.columns.size(),
                   mixed(mine.first + i, mix).data());
  });
  cells_->publish();
  return gram;
}

Matrix GatheredGram::matrix(const LayerMix& mix) const {
  Matrix gram(size_, size_);
  for (std::size_t t = 0; t < tiles_.size(); ++t) {
    const auto& [rows, columns] = tiles_[t];
    const auto values = mixed(t, mix);
    for (std::size_t r = rows.first; r < rows.last; ++r) {
      for (std::size_t c = columns.first; c < std::min(columns.last, r + 1); ++c) {
        gram.at(r)[c] = gram.at(c)[r] = values[(r - rows.first) * columns.size() + c - columns.first];
      }
    }
  }
  return gram;
}

}  // namespace imk

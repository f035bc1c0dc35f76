#include "pipeline/kernels/gram.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "pipeline/arrays/check.hpp"
#include "pipeline/arrays/simd.hpp"

namespace imk {
namespace {

constexpr std::size_t kSampledPairs = 128, kSampledDescriptors = 32, kCentersPerChunk = 8;

enum Total { kSquaredDistances, kTerms, kTotals };

// For each center of a chunk, twice the variance of its selections.
void add_between_selections(std::span<const Item> items, std::size_t dimension, std::size_t chunk, ExactSums& totals) {
  const std::size_t width = dimension + 1, first = chunk * kCentersPerChunk * width;
  const std::size_t size = std::min(kCentersPerChunk * width, items[0].size() - first);
  std::vector<double> sums(size), squares(size);
  for (const Item& item : items) {
    for (std::size_t i = 0; i < size; ++i) {
      const double offset = item[first + i] - items[0][first + i];
      sums[i] += offset;
      squares[i] += offset * offset;
    }
  }
  const auto count = static_cast<double>(items.size());
  for (std::size_t i = 0; i < size; ++i) {
    if (i % width == dimension) {
      totals.add(kTerms, 1);
    } else {
      totals.add(kSquaredDistances, 2 * (squares[i] / count - std::pow(sums[i] / count, 2)));
    }
  }
}

// For some descriptors of one item, the squared distance to the nearest one of the next item.
void add_between_neighbors(std::span<const Item> items, std::size_t dimension, std::size_t pair, ExactSums& totals) {
  const std::size_t width = dimension + 1, first = pair * items.size() / std::min(kSampledPairs, items.size());
  const Item x = items[first], y = items[(first + 1) % items.size()];
  for (std::size_t i = 0; i < x.size(); i += width * divide_up(x.size() / width, kSampledDescriptors)) {
    float nearest = std::numeric_limits<float>::max();
    for (std::size_t j = 0; j < y.size(); j += width) {
      nearest = std::min(nearest, squared_distance(x.subspan(i, dimension), y.subspan(j, dimension)));
    }
    totals.add(kSquaredDistances, nearest);
    totals.add(kTerms, 1);
  }
}

}  // namespace

void write_item(const Matrix& vectors, std::span<float> item) {
  IMK_CHECK(item.size() == item_size(vectors.rows, vectors.columns));
  float* out = item.data();
  for (std::size_t r = 0; r < vectors.rows; ++r) {
    out = std::copy_n(vectors.at(r), vectors.columns, out);
    *out++ = -squared_norm(vectors.row(r)) / 2;
  }
}

void add_gram_block(const Kernel& kernel, const GramBlock& block) {
  if (block.rows.empty() || block.columns.empty()) return;
  IMK_CHECK(block.columns.size() <= block.row_stride && block.rows[0].size() % (block.dimension + 1) == 0);
  IMK_CHECK(kernel.kind == KernelKind::kMatching || block.rows[0].size() == block.columns[0].size());
  const FlushDenormals flush;
  (kernel.kind == KernelKind::kIntermediate ? add_intermediate_block : add_matching_block)(kernel, block);
}

double matched_distance(KernelKind kind, std::span<const Item> items, std::size_t dimension, const Team& team) {
  const bool intermediate = kind == KernelKind::kIntermediate;
  const std::size_t chunks = intermediate ? divide_up(items[0].size(), item_size(kCentersPerChunk, dimension))
                                          : std::min(kSampledPairs, items.size());
  const auto add_chunk = intermediate ? add_between_selections : add_between_neighbors;
  const auto totals = ExactSums::over_chunks(
      kTotals, (chunks + team.size - 1 - team.rank) / team.size, team.sum_over_ranks,
      [&](std::size_t own, ExactSums& sums) { add_chunk(items, dimension, team.rank + own * team.size, sums); });
  const double mean_squared = totals[kSquaredDistances] / totals[kTerms];
  return mean_squared > 1e-8 ? std::sqrt(mean_squared) : 1;
}

}  // namespace imk

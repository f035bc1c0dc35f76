#include "pipeline/kernels/gram.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "pipeline/arrays/simd.hpp"

namespace imk {
namespace {

constexpr std::size_t kSampledPairs = 128, kSampledDescriptors = 32;

// Twice the variance of each center's selections, averaged over the centers.
double mean_squared_between_selections(std::span<const Item> items, std::size_t dimension) {
  const std::size_t size = items[0].size();
  std::vector<double> sums(size), squares(size);
  for (const Item& item : items) {
    for (std::size_t i = 0; i < size; ++i) {
      const double offset = item[i] - items[0][i];
      sums[i] += offset;
      squares[i] += offset * offset;
    }
  }
  const auto count = static_cast<double>(items.size());
  double variance = 0;
  for (std::size_t i = 0; i < size; ++i) {
    if (i % (dimension + 1) != dimension) variance += squares[i] / count - std::pow(sums[i] / count, 2);
  }
  return 2 * variance * static_cast<double>(dimension + 1) / static_cast<double>(size);
}

double mean_squared_between_neighbors(std::span<const Item> items, std::size_t dimension) {
  const std::size_t width = dimension + 1, pairs = std::min(kSampledPairs, items.size());
  double sum = 0, count = 0;
  for (std::size_t pair = 0; pair < pairs; ++pair) {
    const std::size_t first = pair * items.size() / pairs;
    const Item x = items[first], y = items[(first + 1) % items.size()];
    for (std::size_t i = 0; i < x.size(); i += width * divide_up(x.size() / width, kSampledDescriptors)) {
      float nearest = std::numeric_limits<float>::max();
      for (std::size_t j = 0; j < y.size(); j += width) {
        nearest = std::min(nearest, squared_distance(x.subspan(i, dimension), y.subspan(j, dimension)));
      }
      sum += nearest;
      ++count;
    }
  }
  return sum / count;
}

}  // namespace

void write_item(const Matrix& vectors, std::span<float> item) {
  float* out = item.data();
  for (std::size_t r = 0; r < vectors.rows; ++r) {
    out = std::copy_n(vectors.at(r), vectors.columns, out);
    *out++ = -squared_norm(vectors.row(r)) / 2;
  }
}

void add_gram_block(const Kernel& kernel, const GramBlock& block) {
  if (block.rows.empty() || block.columns.empty()) return;
  const FlushDenormals flush;
  (kernel.kind == KernelKind::kIntermediate ? add_intermediate_block : add_matching_block)(kernel, block);
}

double matched_distance(KernelKind kind, std::span<const Item> items, std::size_t dimension) {
  const double mean_squared = kind == KernelKind::kIntermediate ? mean_squared_between_selections(items, dimension)
                                                                : mean_squared_between_neighbors(items, dimension);
  return mean_squared > 1e-8 ? std::sqrt(mean_squared) : 1;
}

}  // namespace imk

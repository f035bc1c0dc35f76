#include "pipeline/kernels/gram.hpp"

#include <algorithm>

#include "pipeline/arrays/check.hpp"
#include "pipeline/arrays/simd.hpp"

namespace imk {

void write_encoding(const Matrix& vectors, std::span<float> encoding) {
  IMK_CHECK(encoding.size() == encoding_size(vectors.rows, vectors.columns));
  float* out = encoding.data();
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

void mix_layers(const LayerMix& mix, const float* layers, std::size_t layer_stride, std::span<float> sum) {
  std::fill(sum.begin(), sum.end(), 0.0F);
  for (const auto& [layer, weight] : mix) {
    const float* values = layers + layer * layer_stride;
    const auto factor = static_cast<float>(weight);
    for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += factor * values[i];
  }
}

}  // namespace imk

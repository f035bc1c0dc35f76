#pragma once

#include <span>
#include <vector>

#include "pipeline/arrays/matrix.hpp"

namespace imk {

enum class KernelKind { kIntermediate, kMatching };
enum class LocalKernel { kGaussian, kLinear, kPolynomial };

struct Kernel {
  KernelKind kind = KernelKind::kIntermediate;
  LocalKernel local = LocalKernel::kGaussian;
  int degree = 2;
  bool raw = false;  // the paper's plain sums instead of means
};

// An image as a kernel sees it: its selections (IM) or its descriptors (Matching), each followed by minus half its
// squared norm. A Gaussian's exponent is then a dot product plus two of those.
using Encoding = std::span<const float>;
using Encodings = std::vector<Encoding>;

constexpr std::size_t encoding_size(std::size_t vectors, std::size_t dimension) { return vectors * (dimension + 1); }
void write_encoding(const Matrix& vectors, std::span<float> encoding);

struct GramBlock {
  std::size_t dimension = 0;
  std::span<const Encoding> rows, columns;
  std::span<const double> sigmas;  // absolute. A ladder in ratios of 2 costs little more than one of them.
  // Entry (r, c) at sigmas[s] is added, times `weight`, to out[s * sigma_stride + r * row_stride + c].
  float* out = nullptr;
  std::size_t row_stride = 0, sigma_stride = 0;
  double weight = 1;
  bool lower = false;  // entries above the diagonal may be left out
};

// An entry's value depends on its two images alone, and is symmetric in them.
void add_gram_block(const Kernel& kernel, const GramBlock& block);

// The two kernels behind add_gram_block.
void add_intermediate_block(const Kernel& kernel, const GramBlock& block);
void add_matching_block(const Kernel& kernel, const GramBlock& block);

// A weighted sum of layers, which are the blocks of single feature types at single sigmas.
using LayerMix = std::vector<std::pair<std::size_t, double>>;
// Writes the mix of layers that lie `layer_stride` floats apart.
void mix_layers(const LayerMix& mix, const float* layers, std::size_t layer_stride, std::span<float> sum);

}  // namespace imk

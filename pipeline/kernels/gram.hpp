// Blocks of the Gram matrix of one feature type, under the IM kernel or the Matching kernel.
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

// One image as one feature type's kernel sees it: its selected descriptors (IM) or all its descriptors (Matching). Each
// vector x is followed by -|x|^2 / 2, so that a Gaussian's exponent is a dot product plus two stored values.
using Encoding = std::span<const float>;
using Encodings = std::vector<Encoding>;

constexpr std::size_t encoding_size(std::size_t vectors, std::size_t dimension) { return vectors * (dimension + 1); }
void write_encoding(const Matrix& vectors, std::span<float> encoding);

struct GramBlock {
  std::size_t dimension = 0;
  std::span<const Encoding> rows, columns;
  std::span<const double> sigmas;  // absolute. Several sigmas in ratios of 2 cost little more than one.
  // Entry (r, c) at sigmas[s] is added, times `weight`, to out[s * sigma_stride + r * row_stride + c].
  float* out = nullptr;
  std::size_t row_stride = 0, sigma_stride = 0;
  double weight = 1;
  bool lower = false;  // entries above the diagonal may be left out
};

// An entry's value depends only on its two images, and not on their order or on the rest of the block.
void add_gram_block(const Kernel& kernel, const GramBlock& block);

// The two kernels behind add_gram_block.
void add_intermediate_block(const Kernel& kernel, const GramBlock& block);
void add_matching_block(const Kernel& kernel, const GramBlock& block);

// A layer is the Gram block of one feature type at one sigma. A mix lists (layer, weight) pairs.
using LayerMix = std::vector<std::pair<std::size_t, double>>;
// Writes the weighted sum of the layers, which start `layer_stride` floats apart.
void mix_layers(const LayerMix& mix, const float* layers, std::size_t layer_stride, std::span<float> sum);

}  // namespace imk

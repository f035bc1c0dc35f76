#pragma once

#include <cstdint>

#include "pipeline/kernels/gram.hpp"

// Quantizes encodings to one byte for each value.
//
// Byte b at index i of an encoding stands for mean[i] + (b - 128) * deviation[i] * step. Each vector has its own step,
// just large enough for its farthest value, so that outliers cost the other vectors no precision. The slot of the
// vector's norm holds the byte s, with step = 2^(s / 16 - 12). The norm is recomputed when the vector is restored.
namespace imk {

// IM encodings have a mean and a deviation for each center and dimension. Matching encodings vary in length, so all
// their vectors share one pair for each dimension. Both values are 0 in the slots of norms.
struct ValueScales {
  std::vector<float> mean, deviation;
};

ValueScales scales_of(KernelKind kind, std::span<const Encoding> encodings, std::size_t dimension);
void round_encoding(Encoding encoding, const ValueScales& scales, std::size_t dimension, std::span<std::uint8_t> bytes);
// Restores whole vectors from `bytes`, which start at index `first` of their encoding.
void restore_vectors(std::span<const std::uint8_t> bytes, std::size_t first, const ValueScales& scales,
                     std::size_t dimension, float* out);

}  // namespace imk

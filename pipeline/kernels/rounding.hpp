#pragma once

#include <cstdint>

#include "pipeline/kernels/gram.hpp"

// Encodings with a byte for each value.
//
// Byte b at place i of an encoding stands for mean[i] + (b - 128) * deviation[i] * step. Each vector has its own step,
// just large enough for its farthest value, so that outliers cost the other vectors no precision. The byte in the place
// of the vector's norm is s, with step = 2^(s / 16 - 12), and the norm is computed again.
namespace imk {

// An IM encoding has these for each center and dimension. A Matching encoding, whose length varies, has them for each
// dimension, and its places wrap round. In the places of norms they are 0.
struct ValueScales {
  std::vector<float> mean, deviation;
};

ValueScales scales_of(KernelKind kind, std::span<const Encoding> encodings, std::size_t dimension);
void round_encoding(Encoding encoding, const ValueScales& scales, std::size_t dimension, std::span<std::uint8_t> bytes);
// Restores whole vectors from `bytes`, which began at place `first` of their encoding.
void restore_vectors(std::span<const std::uint8_t> bytes, std::size_t first, const ValueScales& scales,
                     std::size_t dimension, float* out);

}  // namespace imk

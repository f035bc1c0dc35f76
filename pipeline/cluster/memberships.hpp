#pragma once

#include <cstddef>

namespace imk {

// The squared distance that marks a column as padding. Such a column gets a weight of 0.
constexpr float kNoCenter = 1e30F;

// Replaces each row of squared distances to the centers by the weights u^f of the paper's algorithm 2.
// `columns` is a multiple of kMaxLanes.
void distances_to_weights(float* values, std::size_t rows, std::size_t columns, double fuzzifier);

}  // namespace imk

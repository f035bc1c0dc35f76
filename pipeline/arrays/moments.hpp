#pragma once

#include <span>
#include <vector>

namespace imk {

// The mean and the standard deviation of each column.
struct Moments {
  std::vector<float> means, deviations;
};

// `rows` is row-major, and holds at least one row.
Moments moments_of(std::span<const float> rows, std::size_t columns);

}  // namespace imk

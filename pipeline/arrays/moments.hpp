#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace imk {

// Of each column.
struct Moments {
  std::vector<float> means, deviations;
};

// Of at least one row. The rows lie end to end.
Moments moments_of(std::span<const float> rows, std::size_t columns);
Moments moments_of(std::span<const std::int8_t> rows, std::size_t columns);

}  // namespace imk

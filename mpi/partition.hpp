#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace imk::mpi {

struct Range {
  std::size_t first = 0, last = 0;
  [[nodiscard]] std::size_t size() const { return last - first; }
};

// Part `part` of `parts` nearly equal runs of [0, count), cut at multiples of `grain`.
Range even_share(std::size_t count, std::size_t part, std::size_t parts, std::size_t grain = 1);

// The tasks of part `part`, ascending, when each task, costliest first, goes to the part with the least work so far.
std::vector<std::size_t> balanced_share(std::span<const double> costs, std::size_t part, std::size_t parts);

}  // namespace imk::mpi

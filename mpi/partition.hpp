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

// The part of each task, when each, costliest first, goes to the part that has the least work for its capacity.
std::vector<std::size_t> deal(std::span<const double> costs, std::span<const double> capacities);

}  // namespace imk::mpi

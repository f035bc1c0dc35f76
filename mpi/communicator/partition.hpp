#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace imk::mpi {

// The half-open range of numbers [first, last). A range-based for loop visits each number.
struct Block {
  struct Iterator {
    std::size_t operator*() const { return number; }
    void operator++() { ++number; }
    bool operator!=(const Iterator& other) const { return number != other.number; }

    std::size_t number = 0;
  };

  [[nodiscard]] Iterator begin() const { return {first}; }
  [[nodiscard]] Iterator end() const { return {last}; }
  [[nodiscard]] std::size_t size() const { return last - first; }
  [[nodiscard]] bool contains(std::size_t number) const { return number >= first && number < last; }
  // The elements of `values` at the block's positions.
  [[nodiscard]] auto of(const auto& values) const { return std::span(values.data() + first, size()); }

  std::size_t first = 0, last = 0;
};

// Cuts the numbers below `count` into `parts` nearly equal blocks, at multiples of `grain`, and returns block `part`.
Block even_block(std::size_t count, std::size_t part, std::size_t parts, std::size_t grain = 1);

// Returns the worker of each task. Tasks are assigned greedily, the costliest first, each to the worker with the least
// work relative to its capacity.
std::vector<std::size_t> assign_tasks(std::span<const double> costs, std::span<const double> capacities);

}  // namespace imk::mpi

#pragma once

#include <cstdint>

#include "mpi/world/shared_array.hpp"

namespace imk::mpi {

// Hands out 0, 1, 2, ... among the ranks and threads of each node. The counter is an atomic in shared memory, since
// MPI's one-sided counters fail across TCP hosts. The constructor and destructor are collective.
class NodeCounter {
 public:
  explicit NodeCounter(World& world) : world_(world), next_(world, 1) {}

  // Collective. Starts again from 0.
  void reset();
  // Any thread may call `take` and `taken`.
  std::size_t take();
  [[nodiscard]] std::size_t taken() const;

 private:
  World& world_;
  SharedArray<std::uint64_t> next_;
};

}  // namespace imk::mpi

#include "mpi/world/node_counter.hpp"

#include <atomic>

namespace imk::mpi {

void NodeCounter::reset() {
  next_.publish();
  if (world_.node_rank() == 0) next_.values()[0] = 0;
  next_.publish();
}

std::size_t NodeCounter::take() {
  // A simulator runs one rank at a time. Reading the clock lets the ranks that are earlier in simulated time run first.
  if (is_simulated()) now();
  return std::atomic_ref(next_.values()[0]).fetch_add(1);
}

std::size_t NodeCounter::taken() const { return std::atomic_ref(next_.values()[0]).load(); }

}  // namespace imk::mpi

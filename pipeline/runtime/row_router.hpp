#pragma once

#include <mutex>

#include "mpi/partition.hpp"
#include "pipeline/arrays/matrix.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// Builds a matrix that is spread over the ranks in runs of whole chunks, from rows that any rank may have computed.
// Sums over its chunks are then the same however the images lie in shards.
class RowRouter {
 public:
  RowRouter(mpi::World& world, std::size_t rows, std::size_t columns);

  // For any thread.
  void put(std::size_t row, std::span<const float> values);
  // Collective: delivers the rows put so far.
  void deliver();

  mpi::Range range;  // this rank's rows
  Matrix local;

 private:
  mpi::World& world_;
  Indices ends_;  // of each rank's rows
  std::mutex mutex_;
  std::vector<Indices> outgoing_rows_;
  std::vector<std::vector<float>> outgoing_values_;
};

}  // namespace imk

#pragma once

#include <mutex>

#include "mpi/partition.hpp"
#include "pipeline/arrays/matrix.hpp"
#include "pipeline/runtime/job.hpp"

namespace imk {

// A matrix of which each rank has a stretch of rows, in rank order.
struct SpreadRows {
  // Collective. Every `step`-th of the first `count` rows, on the rank `receiver`.
  [[nodiscard]] Matrix collected(mpi::World& world, std::size_t count, std::size_t step = 1,
                                 std::size_t receiver = 0) const;

  Matrix local;
  std::size_t first = 0, total = 0;
};

// Builds one from rows that any rank may have computed.
class RowRouter {
 public:
  // Ranks get whole runs of `grain` rows, so sums over such chunks are the same however the images lie in shards.
  RowRouter(const io::Ranks& ranks, std::size_t rows, std::size_t columns, std::size_t grain = kChunkRows);

  // For any thread.
  void put(std::size_t row, std::span<const float> values);
  // Collective: delivers the rows put so far.
  void deliver();

  SpreadRows spread;

 private:
  const io::Ranks& ranks_;
  Indices ends_;  // of each rank's rows
  std::mutex mutex_;
  std::vector<io::Bytes> outgoing_;  // for each rank: numbers of rows, each followed by its values
};

}  // namespace imk

#pragma once

#include "mpi/communicator/exchange.hpp"
#include "mpi/world/world.hpp"
#include "pipeline/arrays/exact_sum.hpp"
#include "pipeline/arrays/matrix.hpp"

namespace imk {

// A matrix of which each rank holds a block of rows, in rank order.
struct DistributedMatrix {
  // Collective. Gives every `step`-th row to the rank `receiver`.
  [[nodiscard]] Matrix gathered(mpi::World& world, std::size_t step = 1, std::size_t receiver = 0) const;

  Matrix local;
  std::size_t first = 0;  // the global index of this rank's first row
  std::size_t total = 0;  // rows, over all ranks
};

// Some consecutive values of one row of a matrix, as a message.
struct RowSegment {
  std::size_t row = 0, first_column = 0;
  std::vector<float> values;

  static auto fields(auto& self) { return std::tie(self.row, self.first_column, self.values); }
};

// Builds a DistributedMatrix from rows that any rank may have computed.
class RowRouter {
 public:
  // Ranks get whole chunks of `grain` rows, so that sums over chunks do not depend on the number of ranks or on shards.
  RowRouter(mpi::Communicator& world, std::size_t rows, std::size_t columns, std::size_t grain = kChunkRows);

  // Thread-safe.
  void put(std::size_t row, std::span<const float> values);
  // Collective. Moves the rows that have been put so far to the ranks that hold them.
  void deliver();

  DistributedMatrix matrix;

 private:
  Indices block_ends_;  // where each rank's block of rows ends
  mpi::Exchange<RowSegment> exchange_;
};

}  // namespace imk

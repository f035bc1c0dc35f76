#include "pipeline/runtime/distributed_matrix.hpp"

namespace imk {

Matrix DistributedMatrix::gathered(mpi::World& world, std::size_t step, std::size_t receiver) const {
  std::vector<float> sent;
  for (std::size_t row = round_up(first, step); row < first + local.rows; row += step) {
    sent.insert(sent.end(), local.at(row - first), local.at(row - first + 1));
  }
  Matrix rows(0, local.columns);
  rows.values = world.multicast(sent, {receiver});
  if (world.rank() == receiver) rows.rows = divide_up(total, step);
  return rows;
}

RowRouter::RowRouter(mpi::Communicator& world, std::size_t rows, std::size_t columns, std::size_t grain)
    : exchange_(world) {
  const mpi::Block block = mpi::even_block(rows, world.rank(), world.size(), grain);
  matrix = {Matrix(block.size(), columns), block.first, rows};
  for (std::size_t rank = 0; rank < world.size(); ++rank) {
    block_ends_.push_back(mpi::even_block(rows, rank, world.size(), grain).last);
  }
}

void RowRouter::put(std::size_t row, std::span<const float> values) {
  if (row >= matrix.first && row < matrix.first + matrix.local.rows) {
    std::ranges::copy(values, matrix.local.at(row - matrix.first));
  } else {
    exchange_.post(place_in(block_ends_, row + 1), {.row = row, .values = {values.begin(), values.end()}});
  }
}

void RowRouter::deliver() {
  exchange_.receive([&](const RowSegment& arrived) { put(arrived.row, arrived.values); });
}

}  // namespace imk

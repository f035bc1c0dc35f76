#include "pipeline/runtime/row_router.hpp"

#include <algorithm>

namespace imk {

RowRouter::RowRouter(mpi::World& world, std::size_t rows, std::size_t columns)
    : range(mpi::even_share(rows, world.rank(), world.size(), kChunkRows)),
      local(range.size(), columns),
      world_(world),
      outgoing_rows_(world.size()),
      outgoing_values_(world.size()) {
  for (std::size_t rank = 0; rank < world.size(); ++rank) {
    ends_.push_back(mpi::even_share(rows, rank, world.size(), kChunkRows).last);
  }
}

void RowRouter::put(std::size_t row, std::span<const float> values) {
  if (row >= range.first && row < range.last) {
    std::copy(values.begin(), values.end(), local.at(row - range.first));
    return;
  }
  const auto owner = static_cast<std::size_t>(std::upper_bound(ends_.begin(), ends_.end(), row) - ends_.begin());
  const std::lock_guard lock(mutex_);
  outgoing_rows_[owner].push_back(row);
  outgoing_values_[owner].insert(outgoing_values_[owner].end(), values.begin(), values.end());
}

void RowRouter::deliver() {
  const Indices rows = world_.exchange(outgoing_rows_);
  const std::vector<float> values = world_.exchange(outgoing_values_);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    put(rows[i], std::span(values).subspan(i * local.columns, local.columns));
  }
  for (auto& sent : outgoing_rows_) sent.clear();
  for (auto& sent : outgoing_values_) sent.clear();
}

}  // namespace imk

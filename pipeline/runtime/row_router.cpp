#include "pipeline/runtime/row_router.hpp"

#include <algorithm>

namespace imk {

Matrix SpreadRows::collected(mpi::World& world, std::size_t count, std::size_t step) const {
  count = std::min(count, total);
  std::vector<float> own;
  for (std::size_t row = round_up(first, step); row < std::min(count, first + local.rows); row += step) {
    own.insert(own.end(), local.at(row - first), local.at(row - first + 1));
  }
  Matrix rows(0, local.columns);
  rows.values = world.send(own, {0});
  if (world.is_root()) rows.rows = divide_up(count, step);
  return rows;
}

RowRouter::RowRouter(mpi::World& world, std::size_t rows, std::size_t columns, std::size_t grain)
    : world_(world), outgoing_rows_(world.size()), outgoing_values_(world.size()) {
  const mpi::Range own = mpi::even_share(rows, world.rank(), world.size(), grain);
  spread = {Matrix(own.size(), columns), own.first, rows};
  for (std::size_t rank = 0; rank < world.size(); ++rank) {
    ends_.push_back(mpi::even_share(rows, rank, world.size(), grain).last);
  }
}

void RowRouter::put(std::size_t row, std::span<const float> values) {
  if (row >= spread.first && row < spread.first + spread.local.rows) {
    std::copy(values.begin(), values.end(), spread.local.at(row - spread.first));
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
    put(rows[i], std::span(values).subspan(i * spread.local.columns, spread.local.columns));
  }
  for (auto& sent : outgoing_rows_) sent.clear();
  for (auto& sent : outgoing_values_) sent.clear();
}

}  // namespace imk

#include "pipeline/runtime/row_router.hpp"

#include <algorithm>

namespace imk {

Matrix SpreadRows::collected(mpi::World& world, std::size_t count, std::size_t step, std::size_t receiver) const {
  count = std::min(count, total);
  std::vector<float> own;
  for (std::size_t row = round_up(first, step); row < std::min(count, first + local.rows); row += step) {
    own.insert(own.end(), local.at(row - first), local.at(row - first + 1));
  }
  Matrix rows(0, local.columns);
  rows.values = world.send(own, {receiver});
  if (world.rank() == receiver) rows.rows = divide_up(count, step);
  return rows;
}

RowRouter::RowRouter(const io::Ranks& ranks, std::size_t rows, std::size_t columns, std::size_t grain)
    : ranks_(ranks), outgoing_(ranks.size()) {
  const mpi::Range own = mpi::even_share(rows, ranks.rank(), ranks.size(), grain);
  spread = {Matrix(own.size(), columns), own.first, rows};
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    ends_.push_back(mpi::even_share(rows, rank, ranks.size(), grain).last);
  }
}

void RowRouter::put(std::size_t row, std::span<const float> values) {
  if (row >= spread.first && row < spread.first + spread.local.rows) {
    std::copy(values.begin(), values.end(), spread.local.at(row - spread.first));
    return;
  }
  const auto owner = static_cast<std::size_t>(std::upper_bound(ends_.begin(), ends_.end(), row) - ends_.begin());
  const std::lock_guard lock(mutex_);
  io::append(outgoing_[owner], row);
  io::append_raw(outgoing_[owner], std::as_bytes(values));
}

void RowRouter::deliver() {
  const std::size_t row_bytes = spread.local.columns * sizeof(float);
  for (const io::Bytes& message : ranks_.exchange(std::exchange(outgoing_, std::vector<io::Bytes>(ranks_.size())))) {
    for (std::span<const std::byte> rest = message; !rest.empty(); rest = rest.subspan(row_bytes)) {
      std::size_t row = 0;
      io::take(rest, row);
      std::memcpy(spread.local.at(row - spread.first), rest.data(), row_bytes);
    }
  }
}

}  // namespace imk

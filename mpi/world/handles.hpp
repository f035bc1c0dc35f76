#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace imk::mpi {

// The MPI objects behind a World. Private to this folder.
struct Handles {
  // A health check sums these fields over the ranks. It also carries the terms of a short allreduce_sums, which then
  // needs no second collective.
  static constexpr std::size_t kMostTerms = 128;
  enum HealthField { kFailed, kBusy, kProgress, kTerms, kHealthFields = kTerms + kMostTerms };

  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm leaders = MPI_COMM_NULL;  // node rank 0 of each node; null on the other ranks
  MPI_Request health_check = MPI_REQUEST_NULL;
  std::array<std::int64_t, kHealthFields> local_health{}, summed_health{};
};

// Calls `send(pointer, count)` on pieces of at most `limit` elements.
template <class T, class Send>
void in_pieces(std::span<T> values, std::size_t limit, const Send& send) {
  for (std::size_t first = 0; first < values.size(); first += limit) {
    send(values.data() + first, static_cast<int>(std::min(limit, values.size() - first)));
  }
}

// An in-place allgather, in which rank r of `communicator` contributes the bytes from starts[r] to starts[r + 1].
void gather_in_place(MPI_Comm communicator, std::span<std::byte> all, const std::vector<std::size_t>& starts,
                     std::size_t limit);

}  // namespace imk::mpi

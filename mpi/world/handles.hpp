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
  // An answer also carries the terms of a short sum, which so needs no collective of its own.
  static constexpr std::size_t kMostTerms = 128;
  enum Answer { kFailed, kBusy, kProgress, kTerms, kAnswers = kTerms + kMostTerms };

  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm leaders = MPI_COMM_NULL;  // the first rank of each node; null on the others
  MPI_Request health_check = MPI_REQUEST_NULL;
  std::array<std::int64_t, kAnswers> answer{}, answers{};
};

// Calls `send(pointer, count)` on pieces of at most `limit` elements.
template <class T, class Send>
void in_pieces(std::span<T> values, std::size_t limit, const Send& send) {
  for (std::size_t first = 0; first < values.size(); first += limit) {
    send(values.data() + first, static_cast<int>(std::min(limit, values.size() - first)));
  }
}

// Rank r of `communicator` has written all[starts[r], starts[r + 1]). Afterwards each has the whole.
void gather_in_place(MPI_Comm communicator, std::span<std::byte> all, const std::vector<std::size_t>& starts,
                     std::size_t limit);

}  // namespace imk::mpi

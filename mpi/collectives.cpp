// The collectives of World, split into messages whose counts fit an `int`.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "mpi/handles.hpp"
#include "mpi/world.hpp"

namespace imk::mpi {
namespace {

// Where each rank's bytes start, and the total last.
std::vector<std::size_t> starts_of(const std::vector<std::uint64_t>& sizes) {
  std::vector<std::size_t> starts(sizes.size() + 1);
  std::partial_sum(sizes.begin(), sizes.end(), starts.begin() + 1);
  return starts;
}

void broadcast_from(std::size_t root, std::span<std::byte> bytes, std::size_t limit) {
  in_pieces(bytes, limit, [&](std::byte* piece, int count) {
    MPI_Bcast(piece, count, MPI_BYTE, static_cast<int>(root), MPI_COMM_WORLD);
  });
}

}  // namespace

void World::sum(std::span<std::int64_t> values) {
  collective([&] {
    in_pieces(values, message_limit_, [](std::int64_t* piece, int count) {
      MPI_Allreduce(MPI_IN_PLACE, piece, count, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    });
  });
}

void World::max(std::span<double> values) {
  collective([&] {
    in_pieces(values, message_limit_, [](double* piece, int count) {
      MPI_Allreduce(MPI_IN_PLACE, piece, count, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    });
  });
}

bool World::any(bool flag) {
  std::int64_t raised = flag ? 1 : 0;
  sum(std::span(&raised, 1));
  return raised > 0;
}

void World::broadcast_bytes(std::span<std::byte> bytes) {
  collective([&] { broadcast_from(0, bytes, message_limit_); });
}

void World::all_gather_bytes(std::span<const std::byte> mine, const Resizer& resize) {
  const std::uint64_t own_size = mine.size();
  std::vector<std::uint64_t> sizes(size_);
  collective([&] { MPI_Allgather(&own_size, 1, MPI_UINT64_T, sizes.data(), 1, MPI_UINT64_T, MPI_COMM_WORLD); });
  const auto starts = starts_of(sizes);
  const auto all = resize(starts.back());  // between two roll calls, because it may run out of memory
  if (all.empty()) return;
  std::copy(mine.begin(), mine.end(), all.data() + starts[rank_]);
  collective([&] {
    if (all.size() <= message_limit_) {
      const std::vector<int> counts(sizes.begin(), sizes.end()), offsets(starts.begin(), starts.end());
      MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, all.data(), counts.data(), offsets.data(), MPI_BYTE, MPI_COMM_WORLD);
      return;
    }
    for (std::size_t from = 0; from < size_; ++from) {
      broadcast_from(from, all.subspan(starts[from], sizes[from]), message_limit_);
    }
  });
}

void World::exchange_bytes(const std::vector<std::span<const std::byte>>& outgoing, const Resizer& resize) {
  std::vector<std::uint64_t> sent(size_), received(size_);
  for (std::size_t to = 0; to < size_; ++to) sent[to] = outgoing[to].size();
  collective([&] { MPI_Alltoall(sent.data(), 1, MPI_UINT64_T, received.data(), 1, MPI_UINT64_T, MPI_COMM_WORLD); });
  const auto starts = starts_of(received);
  const auto incoming = resize(starts.back());
  collective([&] {
    std::vector<MPI_Request> requests;
    for (std::size_t peer = 0; peer < size_; ++peer) {
      in_pieces(incoming.subspan(starts[peer], received[peer]), message_limit_, [&](std::byte* piece, int count) {
        MPI_Irecv(piece, count, MPI_BYTE, static_cast<int>(peer), 0, MPI_COMM_WORLD, &requests.emplace_back());
      });
      in_pieces(outgoing[peer], message_limit_, [&](const std::byte* piece, int count) {
        MPI_Isend(piece, count, MPI_BYTE, static_cast<int>(peer), 0, MPI_COMM_WORLD, &requests.emplace_back());
      });
    }
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  });
}

}  // namespace imk::mpi

// The collectives of World, split into messages whose counts fit an `int`.
#include <algorithm>
#include <numeric>

#include "mpi/world/handles.hpp"
#include "mpi/world/node_relay.hpp"
#include "mpi/world/world.hpp"

namespace imk::mpi {
namespace {

// The offset of each rank's bytes, followed by the total size.
std::vector<std::size_t> starts_of(const std::vector<std::uint64_t>& sizes) {
  std::vector<std::size_t> starts(sizes.size() + 1);
  std::partial_sum(sizes.begin(), sizes.end(), starts.begin() + 1);
  return starts;
}

void broadcast_from(std::size_t root, MPI_Comm communicator, std::span<std::byte> bytes, std::size_t limit) {
  in_pieces(bytes, limit, [&](std::byte* piece, int count) {
    MPI_Bcast(piece, count, MPI_BYTE, static_cast<int>(root), communicator);
  });
}

// The number of bytes that each rank will send to this rank. Only ranks with a message send its size, since an
// all-to-all of sizes would take a message between every pair.
std::vector<std::uint64_t> incoming_sizes(const std::vector<std::span<const std::byte>>& outgoing, std::size_t rank) {
  std::vector<int> senders(outgoing.size());
  std::vector<std::uint64_t> sent(outgoing.size()), received(outgoing.size());
  for (std::size_t to = 0; to < outgoing.size(); ++to) senders[to] = outgoing[to].empty() ? 0 : 1;
  MPI_Allreduce(MPI_IN_PLACE, senders.data(), static_cast<int>(senders.size()), MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  std::vector<MPI_Request> requests;
  for (std::size_t to = 0; to < outgoing.size(); ++to) {
    sent[to] = outgoing[to].size();
    if (sent[to] == 0) continue;
    MPI_Isend(&sent[to], 1, MPI_UINT64_T, static_cast<int>(to), 0, MPI_COMM_WORLD, &requests.emplace_back());
  }
  for (int message = 0; message < senders[rank]; ++message) {
    std::uint64_t size = 0;
    MPI_Status status;
    MPI_Recv(&size, 1, MPI_UINT64_T, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
    received[static_cast<std::size_t>(status.MPI_SOURCE)] = size;
  }
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  return received;
}

}  // namespace

void gather_in_place(MPI_Comm communicator, std::span<std::byte> all, const std::vector<std::size_t>& starts,
                     std::size_t limit) {
  std::vector<std::size_t> sizes(starts.size());
  std::adjacent_difference(starts.begin(), starts.end(), sizes.begin());
  // One broadcast is quicker where a single rank has everything.
  if (all.size() <= limit && *std::max_element(sizes.begin(), sizes.end()) < all.size()) {
    const std::vector<int> counts(sizes.begin() + 1, sizes.end()), offsets(starts.begin(), starts.end());
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, all.data(), counts.data(), offsets.data(), MPI_BYTE, communicator);
    return;
  }
  for (std::size_t from = 0; from + 1 < starts.size(); ++from) {
    broadcast_from(from, communicator, all.subspan(starts[from], sizes[from + 1]), limit);
  }
}

void World::allreduce_sums(std::span<std::int64_t> values) {
  if (values.size() <= Handles::kMostTerms) return check_health(0, nullptr, values);
  collective([&] {
    in_pieces(values, message_limit_, [](std::int64_t* piece, int count) {
      MPI_Allreduce(MPI_IN_PLACE, piece, count, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    });
  });
}

void World::allreduce_maxima(std::span<double> values) {
  collective([&] {
    in_pieces(values, message_limit_, [](double* piece, int count) {
      MPI_Allreduce(MPI_IN_PLACE, piece, count, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    });
  });
}

void World::broadcast_bytes(std::span<std::byte> bytes) {
  collective([&] { broadcast_from(0, MPI_COMM_WORLD, bytes, message_limit_); });
}

void World::allgather_bytes(std::span<const std::byte> local, const Resizer& resize) {
  const std::uint64_t local_size = local.size();
  std::vector<std::uint64_t> sizes(size_);
  collective([&] { MPI_Allgather(&local_size, 1, MPI_UINT64_T, sizes.data(), 1, MPI_UINT64_T, MPI_COMM_WORLD); });
  const auto starts = starts_of(sizes);
  const auto all = resize(starts.back());  // between two health checks, because it may run out of memory
  if (all.empty()) return;
  std::copy(local.begin(), local.end(), all.data() + starts[rank_]);
  collective([&] { gather_in_place(MPI_COMM_WORLD, all, starts, message_limit_); });
}

void World::multicast_bytes(std::span<const std::byte> local, const std::vector<std::size_t>& receivers,
                            const Resizer& resize) {
  Messages outgoing(size_);
  for (const std::size_t receiver : receivers) outgoing[receiver] = local;
  std::vector<std::uint64_t> sizes;
  collective([&] { sizes = incoming_sizes(outgoing, rank_); });
  const auto starts = starts_of(sizes);
  const auto all = resize(starts.back());
  std::vector<std::span<std::byte>> incoming;
  for (std::size_t peer = 0; peer < size_; ++peer) incoming.push_back(all.subspan(starts[peer], sizes[peer]));
  transfer(outgoing, incoming);
}

std::vector<Bytes> World::alltoall_bytes(std::vector<Bytes> outgoing) {
  if (size_ == 1) return outgoing;
  return relay_ != nullptr ? relay_->alltoall(outgoing) : alltoall_directly({outgoing.begin(), outgoing.end()});
}

std::vector<Bytes> World::alltoall_directly(const Messages& messages) {
  std::vector<std::uint64_t> sizes;
  collective([&] { sizes = incoming_sizes(messages, rank_); });
  std::vector<Bytes> incoming(sizes.begin(), sizes.end());
  transfer(messages, {incoming.begin(), incoming.end()});
  return incoming;
}

void World::transfer(const Messages& outgoing, const std::vector<std::span<std::byte>>& incoming) {
  collective([&] {
    std::vector<MPI_Request> requests;
    for (std::size_t peer = 0; peer < size_; ++peer) {
      in_pieces(incoming[peer], message_limit_, [&](std::byte* piece, int count) {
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

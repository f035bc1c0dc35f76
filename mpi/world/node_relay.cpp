#include "mpi/world/node_relay.hpp"

#include <algorithm>
#include <numeric>

#include "mpi/world/handles.hpp"

namespace imk::mpi {
namespace {

// A slot begins with the offset of each of its messages, and the offset of the last message's end.
using Offset = std::uint64_t;
constexpr std::size_t kSlotsPerRank = 2;
constexpr double kGrowth = 1.5;
constexpr double kGatheredShare = 0.125;  // of the shared memory, for the result of allgather
constexpr int kTag = 1;

std::size_t largest_node(const World& world) {
  std::size_t ranks = 0;
  for (std::size_t node = 0; node < world.nodes(); ++node) ranks = std::max(ranks, world.ranks_of(node).size());
  return ranks;
}

std::size_t bytes_in(const NodeRelay::Parts& parts) {
  return std::transform_reduce(parts.begin(), parts.end(), std::size_t{0}, std::plus<>(),
                               [](auto part) { return part.size(); });
}

Bytes joined(const NodeRelay::Parts& parts) {
  Bytes all;
  all.reserve(bytes_in(parts));
  for (const auto part : parts) append_raw(all, part);
  return all;
}

struct Outgoing {
  std::size_t to;
  Bytes bytes;
};

// Sends each message to its rank, and receives one message from each of `senders`. The limit on shared memory keeps the
// messages within MPI's `int` counts.
void send_and_receive(const std::vector<Outgoing>& messages, const std::vector<std::size_t>& senders,
                      std::vector<Bytes>& arrived) {
  std::vector<std::uint64_t> sent_sizes, sizes(senders.size());
  sent_sizes.reserve(messages.size());
  std::vector<MPI_Request> requests;
  for (const auto& [to, bytes] : messages) {
    const auto rank = static_cast<int>(to);
    MPI_Isend(&sent_sizes.emplace_back(bytes.size()), 1, MPI_UINT64_T, rank, kTag, MPI_COMM_WORLD,
              &requests.emplace_back());
    MPI_Isend(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, rank, kTag, MPI_COMM_WORLD,
              &requests.emplace_back());
  }
  for (std::size_t i = 0; i < senders.size(); ++i) {
    const auto rank = static_cast<int>(senders[i]);
    MPI_Recv(&sizes[i], 1, MPI_UINT64_T, rank, kTag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    arrived[i].resize(sizes[i]);
    MPI_Irecv(arrived[i].data(), static_cast<int>(sizes[i]), MPI_BYTE, rank, kTag, MPI_COMM_WORLD,
              &requests.emplace_back());
  }
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
}

}  // namespace

std::byte* NodeRelay::slot(std::size_t node_rank) const {
  return slots_->values().data() + (node_rank * kSlotsPerRank + current_slot_) * slot_bytes_;
}

bool NodeRelay::enlarge_slots(std::size_t local_bytes) {
  const double needed = world_.allreduce_max(static_cast<double>(local_bytes + sizeof(Offset)));
  const double most = (1 - kGatheredShare) * room_ / static_cast<double>(kSlotsPerRank * largest_node(world_));
  if (needed > most) return false;
  slot_bytes_ = static_cast<std::size_t>(std::min(most, kGrowth * needed)) / sizeof(Offset) * sizeof(Offset);
  slots_.reset();
  slots_ = std::make_unique<SharedArray<std::byte>>(world_, kSlotsPerRank * world_.node_size() * slot_bytes_);
  return true;
}

std::optional<std::size_t> NodeRelay::post(const Parts& messages) {
  if (world_.size() == world_.nodes()) return std::nullopt;
  std::vector<Offset> starts{(messages.size() + 1) * sizeof(Offset)};
  for (const auto& message : messages) starts.push_back(starts.back() + message.size());
  current_slot_ = (current_slot_ + 1) % kSlotsPerRank;
  do {
    const bool fits = starts.back() <= slot_bytes_;
    if (fits) {
      std::byte* local_slot = slot(world_.node_rank());
      std::ranges::copy(starts, reinterpret_cast<Offset*>(local_slot));
      for (std::size_t i = 0; i < messages.size(); ++i) std::ranges::copy(messages[i], local_slot + starts[i]);
    }
    // The ranks whose messages do not fit, and the bytes of all messages.
    std::array<std::int64_t, 2> counts{fits ? 0 : 1, static_cast<std::int64_t>(starts.back() - starts[0])};
    world_.allreduce_sums(counts);
    if (counts[0] == 0) return counts[1];
  } while (enlarge_slots(starts.back()));
  return std::nullopt;
}

NodeRelay::Parts NodeRelay::posted(std::size_t number) const {
  Parts parts;
  for (std::size_t from = 0; from < world_.node_size(); ++from) {
    const auto* starts = reinterpret_cast<const Offset*>(slot(from));
    parts.emplace_back(slot(from) + starts[number], slot(from) + starts[number + 1]);
  }
  return parts;
}

std::size_t NodeRelay::forwarder(std::size_t node, std::size_t to) const {
  if (world_.node_of(to) == node) return to;
  // Consecutive receivers get different forwarders, and so do the leaders of different nodes.
  constexpr std::size_t kNodeStride = 13;
  const std::vector<std::size_t>& ranks = world_.ranks_of(node);
  return ranks[(to + kNodeStride * world_.node_of(to) + ranks.size() / 2) % ranks.size()];
}

NodeRelay::Parts NodeRelay::allgather(std::span<const std::byte> local) {
  if (world_.size() == 1) return {local};
  const std::optional<std::size_t> total = post({local});
  if (total && world_.nodes() == 1) return posted(0);
  if (!total || static_cast<double>(*total) > kGatheredShare * room_) {
    arrived_ = {world_.allgather(Bytes(local.begin(), local.end()))};
    return {arrived_[0]};
  }
  if (!gathered_ || gathered_->values().size() < *total) {
    gathered_.reset();
    const double bytes = std::min(kGatheredShare * room_, kGrowth * static_cast<double>(*total));
    gathered_ = std::make_unique<SharedArray<std::byte>>(world_, static_cast<std::size_t>(bytes));
  }
  world_.among_node_leaders([&] {
    const Parts parts = posted(0);
    const std::size_t node_bytes = bytes_in(parts);
    std::vector<std::size_t> starts(world_.nodes() + 1);
    MPI_Allgather(&node_bytes, sizeof node_bytes, MPI_BYTE, &starts[1], sizeof node_bytes, MPI_BYTE,
                  world_.handles_->leaders);
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    std::byte* next = gathered_->values().data() + starts[world_.node()];
    for (const auto part : parts) next = std::ranges::copy(part, next).out;
    gather_in_place(world_.handles_->leaders, gathered_->values().first(*total), starts, world_.message_limit_);
  });
  return {gathered_->values().first(*total)};
}

NodeRelay::Parts NodeRelay::send_to_few(const Parts& outgoing, const std::vector<std::size_t>& receivers,
                                        const Merge& merge) {
  if (world_.size() == 1) return outgoing;
  Parts few;
  for (const std::size_t to : receivers) few.push_back(outgoing[to]);
  if (!post(few)) {
    arrived_ = world_.alltoall_directly(outgoing);
    return {arrived_.begin(), arrived_.end()};
  }
  return deliver_posted(receivers, merge);
}

// After the health check, a rank cannot tell the others of a failure. So this is noexcept, and a lack of memory ends
// the job at once.
NodeRelay::Parts NodeRelay::deliver_posted(const std::vector<std::size_t>& receivers, const Merge& merge) noexcept {
  // This rank's index among the receivers, or receivers.size() if it receives nothing.
  const auto index = static_cast<std::size_t>(std::ranges::find(receivers, world_.rank()) - receivers.begin());
  std::vector<Outgoing> forwarded;
  for (std::size_t i = 0; i < receivers.size(); ++i) {
    if (i == index || forwarder(world_.node(), receivers[i]) != world_.rank()) continue;
    forwarded.push_back({receivers[i], merge ? merge(posted(i)) : joined(posted(i))});
  }
  std::vector<std::size_t> senders;
  for (std::size_t node = 0; index < receivers.size() && node < world_.nodes(); ++node) {
    if (node != world_.node()) senders.push_back(forwarder(node, world_.rank()));
  }
  arrived_.resize(senders.size());
  if (!forwarded.empty() || !senders.empty()) {
    world_.without_health_check([&] { send_and_receive(forwarded, senders, arrived_); });
  }
  Parts parts = index < receivers.size() ? posted(index) : Parts();
  parts.insert(parts.end(), arrived_.begin(), arrived_.end());
  return parts;
}

std::vector<Bytes> NodeRelay::alltoall(const std::vector<Bytes>& outgoing) {
  if (!post({outgoing.begin(), outgoing.end()})) return world_.alltoall_directly({outgoing.begin(), outgoing.end()});
  // All messages from one node to one rank travel as one bundle: the size of each message, and then the messages.
  std::vector<Bytes> bundles(world_.size()), incoming(world_.size());
  for (std::size_t to = 0; to < bundles.size(); ++to) {
    if (forwarder(world_.node(), to) != world_.rank()) continue;
    Parts parts = posted(to);
    if (bytes_in(parts) == 0) continue;
    std::vector<Offset> sizes;
    for (const auto part : parts) sizes.push_back(part.size());
    parts.insert(parts.begin(), std::as_bytes(std::span(sizes)));
    bundles[to] = joined(parts);
  }
  if (world_.nodes() > 1) bundles = world_.alltoall_directly({bundles.begin(), bundles.end()});
  for (std::size_t from = 0; from < bundles.size(); ++from) {
    if (bundles[from].empty()) continue;
    const std::vector<std::size_t>& senders = world_.ranks_of(world_.node_of(from));
    const auto* sizes = reinterpret_cast<const Offset*>(bundles[from].data());
    const std::byte* part = bundles[from].data() + senders.size() * sizeof(Offset);
    for (std::size_t i = 0; i < senders.size(); ++i) {
      incoming[senders[i]].assign(part, part + sizes[i]);
      part += sizes[i];
    }
  }
  return incoming;
}

}  // namespace imk::mpi

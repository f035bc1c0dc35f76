#include "mpi/node_mail.hpp"

#include <algorithm>

namespace imk::mpi {
namespace {

// A rank's slot opens with where its message to each rank starts, and where the last one ends.
using Offset = std::uint64_t;

std::size_t largest_node(const World& world) {
  std::size_t ranks = 0;
  for (std::size_t node = 0; node < world.nodes(); ++node) ranks = std::max(ranks, world.ranks_of(node).size());
  return ranks;
}

}  // namespace

bool NodeMail::reserve(std::size_t bytes) {
  if (world_.size() == world_.nodes() || static_cast<double>(bytes) > room_) return false;
  if (shared_ && shared_->values().size() >= bytes) return true;
  shared_.reset();
  const double with_room_to_grow = std::min(room_, 2 * static_cast<double>(bytes));
  shared_ = std::make_unique<SharedArray<std::byte>>(world_, static_cast<std::size_t>(with_room_to_grow));
  return true;
}

std::span<const std::byte> NodeMail::all_gather(std::vector<std::byte> mine) {
  gathered_ = std::move(mine);
  if (world_.size() == 1) return gathered_;
  std::vector<std::int64_t> sizes(world_.size());
  sizes[world_.rank()] = static_cast<std::int64_t>(gathered_.size());
  world_.sum(sizes);  // which also waits for the readers of the last call
  std::vector<std::size_t> node_starts{0};
  std::size_t end = 0, own_start = 0;
  for (std::size_t node = 0; node < world_.nodes(); ++node) {
    for (const std::size_t rank : world_.ranks_of(node)) {
      if (rank == world_.rank()) own_start = end;
      end += static_cast<std::size_t>(sizes[rank]);
    }
    node_starts.push_back(end);
  }
  if (!reserve(end)) {
    gathered_ = world_.all_gather(gathered_);
    return gathered_;
  }
  std::copy(gathered_.begin(), gathered_.end(), shared_->values().data() + own_start);
  shared_->merge(node_starts);
  return shared_->values().first(end);
}

std::vector<std::vector<std::byte>> NodeMail::exchange_apart(const std::vector<std::vector<std::byte>>& outgoing) {
  if (world_.nodes() == world_.size() || !post({outgoing.begin(), outgoing.end()})) {
    return world_.exchange_apart(outgoing);
  }
  // What a node has for a rank travels as one bundle: each part's size, and then the parts.
  std::vector<std::vector<std::byte>> bundles(world_.size()), incoming(world_.size());
  for (std::size_t to = 0; to < bundles.size(); ++to) {
    if (!carries_for(to)) continue;
    const Messages parts = posted_for(to);
    if (std::ranges::all_of(parts, &Messages::value_type::empty)) continue;
    std::vector<Offset> sizes;
    for (const auto part : parts) sizes.push_back(part.size());
    const auto header = std::as_bytes(std::span(sizes));
    bundles[to].assign(header.begin(), header.end());
    for (const auto part : parts) bundles[to].insert(bundles[to].end(), part.begin(), part.end());
  }
  if (world_.nodes() > 1) bundles = world_.exchange_apart(bundles);
  for (std::size_t carrier = 0; carrier < bundles.size(); ++carrier) {
    if (bundles[carrier].empty()) continue;
    const std::vector<std::size_t>& senders = world_.ranks_of(world_.node_of(carrier));
    const auto* sizes = reinterpret_cast<const Offset*>(bundles[carrier].data());
    const std::byte* part = bundles[carrier].data() + senders.size() * sizeof(Offset);
    for (std::size_t i = 0; i < senders.size(); part += sizes[i++]) incoming[senders[i]].assign(part, part + sizes[i]);
  }
  return incoming;
}

bool NodeMail::post(const Messages& messages) {
  std::vector<Offset> starts{(messages.size() + 1) * sizeof(Offset)};
  for (const auto& message : messages) starts.push_back(starts.back() + message.size());
  auto largest = static_cast<double>(starts.back());
  world_.max(std::span(&largest, 1));  // which also waits for the readers of the last call
  slot_bytes_ = (static_cast<std::size_t>(largest) / sizeof(Offset) + 1) * sizeof(Offset);
  if (!reserve(slot_bytes_ * largest_node(world_))) return false;

  std::byte* slot = shared_->values().data() + world_.node_rank() * slot_bytes_;
  std::copy(starts.begin(), starts.end(), reinterpret_cast<Offset*>(slot));
  for (std::size_t to = 0; to < messages.size(); ++to)
    std::copy(messages[to].begin(), messages[to].end(), slot + starts[to]);
  shared_->publish();
  return true;
}

bool NodeMail::carries_for(std::size_t rank) const {
  if (world_.node_of(rank) == world_.node()) return rank == world_.rank();
  return (rank + world_.node_of(rank)) % world_.node_size() == world_.node_rank();
}

NodeMail::Messages NodeMail::posted_for(std::size_t rank) const {
  Messages parts;
  for (std::size_t from = 0; from < world_.node_size(); ++from) {
    const std::byte* slot = shared_->values().data() + from * slot_bytes_;
    const auto* starts = reinterpret_cast<const Offset*>(slot);
    parts.emplace_back(slot + starts[rank], slot + starts[rank + 1]);
  }
  return parts;
}

}  // namespace imk::mpi

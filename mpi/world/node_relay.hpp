#pragma once

#include <memory>
#include <vector>

#include "mpi/world/shared_array.hpp"

namespace imk::mpi {

// Hierarchical collectives, for work that repeats them often on many ranks. The ranks of a node post their messages in
// shared memory, so the network carries each byte once for each node, and the number of messages grows with the nodes
// instead of the ranks. The constructor, the destructor and all public methods are collective.
class NodeRelay {
 public:
  using Parts = std::vector<std::span<const std::byte>>;
  // Combines the messages from all ranks of a node to one receiver into one message. It must not throw.
  using Merge = std::function<Bytes(const Parts&)>;

  // A collective that needs more than `room` bytes of shared memory on a node goes directly from rank to rank instead.
  NodeRelay(World& world, double room) : world_(world), room_(room) {}

  // `allgather` and `send_to_few` take one health check each. Each part of a result holds one or more whole messages,
  // in no fixed order. The parts are valid until the next call, and only while the arguments are.
  Parts allgather(std::span<const std::byte> local);
  // Sends outgoing[r] to rank r. All ranks must name the same few `receivers`, and have no message for any other rank.
  Parts send_to_few(const Parts& outgoing, const std::vector<std::size_t>& receivers, const Merge& merge = nullptr);

  // Sends outgoing[r] to rank r, and returns the message of each rank.
  std::vector<Bytes> alltoall(const std::vector<Bytes>& outgoing);

 private:
  // Copies this rank's messages into its slot of shared memory. Returns the total bytes of all ranks' messages, or
  // nothing if the relay cannot be used.
  std::optional<std::size_t> post(const Parts& messages);
  Parts deliver_posted(const std::vector<std::size_t>& receivers, const Merge& merge) noexcept;
  bool enlarge_slots(std::size_t local_bytes);
  [[nodiscard]] std::byte* slot(std::size_t node_rank) const;
  // The message of this number from each rank of the node.
  [[nodiscard]] Parts posted(std::size_t number) const;
  // The rank of `node` that forwards the node's messages to rank `to`.
  [[nodiscard]] std::size_t forwarder(std::size_t node, std::size_t to) const;

  World& world_;
  double room_;
  // Each rank alternates between two slots, since other ranks may still be reading its previous messages.
  std::unique_ptr<SharedArray<std::byte>> slots_, gathered_;
  std::size_t slot_bytes_ = 0, current_slot_ = 0;
  std::vector<Bytes> arrived_;
};

}  // namespace imk::mpi

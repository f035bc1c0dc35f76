#pragma once

#include <memory>
#include <vector>

#include "mpi/world/shared_array.hpp"

namespace imk::mpi {

// Collectives for work that repeats them often on many ranks. A node's ranks post what they send in shared memory, so
// the network carries each byte once a node, and the messages go as the nodes rather than as the ranks. Making and
// destroying one are collective, as are its methods.
class NodeRelay {
 public:
  using Parts = std::vector<std::span<const std::byte>>;
  // Makes one message of those that the ranks of a node have for a rank. It must not throw.
  using Merge = std::function<Bytes(const Parts&)>;

  // Whatever needs more than `room` bytes of shared memory on a node goes from rank to rank instead.
  NodeRelay(World& world, double room) : world_(world), room_(room) {}

  // These two take one health check. Their results lie in parts of whole messages, in no fixed order, which are valid
  // until the next call, and while the arguments are.
  //
  // Every rank's bytes.
  Parts allgather(std::span<const std::byte> local);
  // Sends outgoing[r] to rank r, where all ranks name the same few `receivers`, and have nothing for any other.
  Parts send_to_few(const Parts& outgoing, const std::vector<std::size_t>& receivers, const Merge& merge = nullptr);

  // Sends outgoing[r] to rank r, and returns the message of each rank.
  std::vector<Bytes> alltoall(const std::vector<Bytes>& outgoing);

 private:
  // Shows this rank's messages to the others of its node, if there is room. Gives the bytes of all ranks' messages.
  std::optional<std::size_t> post(const Parts& messages);
  Parts deliver_posted(const std::vector<std::size_t>& receivers, const Merge& merge) noexcept;
  bool enlarge_slots(std::size_t own_bytes);
  [[nodiscard]] std::byte* slot(std::size_t node_rank) const;
  [[nodiscard]] Parts posted(std::size_t number) const;
  // The rank that takes a node's messages to that rank.
  [[nodiscard]] std::size_t carrier(std::size_t node, std::size_t to) const;

  World& world_;
  double room_;
  // Each rank has two slots, which it fills in turn, since others may still be reading the last.
  std::unique_ptr<SharedArray<std::byte>> slots_, gathered_;
  std::size_t slot_bytes_ = 0, turn_ = 0;
  std::vector<Bytes> arrived_;
};

}  // namespace imk::mpi

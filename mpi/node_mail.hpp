#pragma once

#include <memory>

#include "mpi/shared_array.hpp"

namespace imk::mpi {

// Collectives for work that repeats them often on many ranks. A node's ranks pool what they send in shared memory, so
// the network carries each byte once a node, and the messages go as the nodes rather than as the ranks. The parts of a
// result come in no fixed order. Making and destroying one are collective, as are its methods.
class NodeMail {
 public:
  // Whatever needs more than `room` bytes of shared memory on a node goes from rank to rank instead.
  NodeMail(World& world, double room) : world_(world), room_(room) {}

  // Every rank's bytes. Valid until the next call.
  std::span<const std::byte> all_gather(std::vector<std::byte> mine);

  // Sends outgoing[r] to rank r; returns what the ranks sent here.
  template <class T>
  std::vector<T> exchange(std::vector<std::vector<T>> outgoing) {
    if (world_.size() == 1) return std::move(outgoing[0]);
    Messages messages;
    for (const auto& message : outgoing) messages.push_back(std::as_bytes(std::span(message)));
    if (!post(messages)) return world_.exchange(outgoing);
    for (std::size_t to = 0; to < outgoing.size(); ++to) {
      outgoing[to].clear();
      if (!carries_for(to)) continue;
      for (const auto part : posted_for(to)) {
        const auto* values = reinterpret_cast<const T*>(part.data());
        outgoing[to].insert(outgoing[to].end(), values, values + part.size() / sizeof(T));
      }
    }
    return world_.nodes() == 1 ? std::move(outgoing[world_.rank()]) : world_.exchange(outgoing);
  }

  // The same for bytes, with the message of each rank apart.
  std::vector<std::vector<std::byte>> exchange_apart(const std::vector<std::vector<std::byte>>& outgoing);

 private:
  using Messages = std::vector<std::span<const std::byte>>;

  // False if there is no room. All ranks give the same `bytes`.
  bool reserve(std::size_t bytes);
  // Shows this rank's messages to the others of its node, if there is room.
  bool post(const Messages& messages);
  // Whether this rank takes its node's messages to that rank.
  [[nodiscard]] bool carries_for(std::size_t rank) const;
  [[nodiscard]] Messages posted_for(std::size_t rank) const;

  World& world_;
  double room_;
  std::unique_ptr<SharedArray<std::byte>> shared_;
  std::size_t slot_bytes_ = 0;  // of each rank's part, as last posted
  std::vector<std::byte> gathered_;
};

}  // namespace imk::mpi

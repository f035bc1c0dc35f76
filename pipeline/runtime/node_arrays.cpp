#include "pipeline/runtime/node_arrays.hpp"

#include "mpi/world/shared_array.hpp"

namespace imk {
namespace {

using NodeBytes = mpi::SharedArray<std::byte>;

bool lacks_room(mpi::World& world, std::size_t size, double spared) {
  return world.allreduce_or(world.node_size() > 1 && mpi::shared_memory_room() < static_cast<double>(size) + spared);
}

// The ranks, node after node. A launcher may have dealt them to the nodes in turn.
Indices ranks_by_node(const mpi::World& world) {
  Indices ranks;
  for (std::size_t node = 0; node < world.nodes(); ++node) {
    ranks.insert(ranks.end(), world.ranks_of(node).begin(), world.ranks_of(node).end());
  }
  return ranks;
}

}  // namespace

Shared<std::byte> fill_per_node(mpi::World& world, std::size_t size, const FillBytes& fill, double spared) {
  if (lacks_room(world, size, spared)) {
    Bytes own(size);
    fill(own.data());
    return Shared<std::byte>(std::move(own));
  }
  const auto array = std::make_shared<NodeBytes>(world, size);
  if (world.node_rank() == 0) fill(array->values().data());
  array->publish();
  return {array->values(), array};
}

Shared<std::byte> allgather_bytes_per_node(mpi::World& world, std::span<const std::byte> own,
                                           const std::function<void(std::span<std::byte>)>& finish) {
  Indices starts = world.allgather(Indices{own.size()});
  starts.push_back(0);
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), std::size_t{0});
  if (lacks_room(world, starts.back(), kSparedSharedMemory)) {
    Bytes all = world.allgather(Bytes(own.begin(), own.end()));
    finish(all);
    return Shared<std::byte>(std::move(all));
  }
  // A node writes one stretch, so the n-th rank in the order of the nodes takes the bytes of rank n.
  const Indices writers = ranks_by_node(world);
  Bytes taken;
  if (!std::ranges::is_sorted(writers))
    own = taken = world.multicast(Bytes(own.begin(), own.end()), {writers[world.rank()]});
  const auto turn = static_cast<std::size_t>(std::ranges::find(writers, world.rank()) - writers.begin());
  const auto array = std::make_shared<NodeBytes>(world, starts.back());
  std::ranges::copy(own, array->values().data() + starts[turn]);
  Indices node_starts{0};
  for (std::size_t node = 0, ranks = 0; node < world.nodes(); ++node) {
    ranks += world.ranks_of(node).size();
    node_starts.push_back(starts[ranks]);
  }
  array->merge(node_starts);
  if (world.node_rank() == 0) finish(array->values());
  array->publish();
  return {array->values(), array};
}

}  // namespace imk

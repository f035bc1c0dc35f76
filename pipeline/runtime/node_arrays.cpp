#include "pipeline/runtime/node_arrays.hpp"

#include "mpi/world/shared_array.hpp"

namespace imk {
namespace {

using NodeBytes = mpi::SharedArray<std::byte>;

bool lacks_room(mpi::World& world, std::size_t size, double spared) {
  return world.allreduce_or(world.node_size() > 1 && mpi::shared_memory_room() < static_cast<double>(size) + spared);
}

}  // namespace

Shared<std::byte> fill_per_node(mpi::World& world, std::size_t size, const FillBytes& fill, double spared) {
  if (lacks_room(world, size, spared)) {
    Bytes local(size);
    fill(local.data());
    return Shared<std::byte>(std::move(local));
  }
  const auto array = std::make_shared<NodeBytes>(world, size);
  if (world.node_rank() == 0) fill(array->values().data());
  array->publish();
  return {array->values(), array};
}

Shared<std::byte> allgather_bytes_per_node(mpi::World& world, std::span<const std::byte> local,
                                           const std::function<void(std::span<std::byte>)>& finish) {
  Indices starts = world.allgather(Indices{local.size()});
  starts.push_back(0);
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), std::size_t{0});
  if (lacks_room(world, starts.back(), kSparedSharedMemory)) {
    Bytes all = world.allgather(Bytes(local.begin(), local.end()));
    finish(all);
    return Shared<std::byte>(std::move(all));
  }
  // Each node must write one contiguous range, but a launcher may have assigned ranks to nodes round-robin. So the
  // ranks are listed node by node, and the n-th rank of that list writes the bytes of rank n.
  Indices writers, node_starts{0};
  for (std::size_t node = 0; node < world.nodes(); ++node) {
    writers.insert(writers.end(), world.ranks_of(node).begin(), world.ranks_of(node).end());
    node_starts.push_back(starts[writers.size()]);
  }
  Bytes received;
  if (!std::ranges::is_sorted(writers)) {
    received = world.multicast(Bytes(local.begin(), local.end()), {writers[world.rank()]});
    local = received;
  }
  const auto source = static_cast<std::size_t>(std::ranges::find(writers, world.rank()) - writers.begin());
  const auto array = std::make_shared<NodeBytes>(world, starts.back());
  std::ranges::copy(local, array->values().data() + starts[source]);
  array->merge(node_starts);
  if (world.node_rank() == 0) finish(array->values());
  array->publish();
  return {array->values(), array};
}

}  // namespace imk

// Read-only arrays that every rank needs, held once per node in shared memory. If shared memory is short, as in a
// container, each rank has a copy. Creating and destroying such an array are collective.
#pragma once

#include <numeric>

#include "mpi/communicator/partition.hpp"
#include "mpi/communicator/serialization.hpp"
#include "mpi/world/world.hpp"
#include "pipeline/arrays/matrix.hpp"

namespace imk {

using FillBytes = std::function<void(std::byte*)>;

// Bytes of shared memory that these arrays leave free for the work that cannot do without shared memory.
constexpr double kSparedSharedMemory = 1 << 30;

// An array of `size` bytes. `fill` is called once for each copy.
Shared<std::byte> fill_per_node(mpi::World& world, std::size_t size, const FillBytes& fill,
                                double spared = kSparedSharedMemory);
// Every rank's bytes, in rank order. `finish` may then change each copy.
Shared<std::byte> allgather_bytes_per_node(mpi::World& world, std::span<const std::byte> local,
                                           const std::function<void(std::span<std::byte>)>& finish);

// Every rank's values, in rank order.
template <class T>
Shared<T> allgather_per_node(mpi::World& world, std::vector<T> local,
                             const std::type_identity_t<std::function<void(std::span<T>)>>& finish = nullptr) {
  const auto finish_bytes = [&](std::span<std::byte> all) {
    if (finish) finish({reinterpret_cast<T*>(all.data()), all.size() / sizeof(T)});
  };
  if (world.size() > 1)
    return as_values<T>(allgather_bytes_per_node(world, std::as_bytes(std::span(local)), finish_bytes));
  if (finish) finish(local);
  return Shared<T>(std::move(local));
}

// The vector that `compute` returns, which must be the same on every rank. `compute` is called once for each copy.
template <class Compute>
auto compute_per_node(mpi::World& world, const Compute& compute) {
  using T = typename decltype(compute())::value_type;
  if (world.nodes() == world.size()) return Shared<T>(compute());
  std::vector<T> values = world.node_rank() == 0 ? compute() : std::vector<T>();
  const double size = world.allreduce_max(static_cast<double>(values.size() * sizeof(T)));
  return as_values<T>(fill_per_node(world, static_cast<std::size_t>(size), [&](std::byte* to) {
    if (world.node_rank() > 0) values = compute();
    std::ranges::copy(std::as_bytes(std::span(values)), to);
  }));
}

// The sequence 0, 1, ..., count - 1, without storage.
struct EveryImage {
  [[nodiscard]] std::size_t size() const { return count; }
  std::size_t operator[](std::size_t position) const { return position; }

  std::size_t count = 0;
};

// The elements images[i] for which test(i) holds. Each rank tests one block of the positions.
template <class Numbers, class Test>
Shared<std::size_t> images_where(mpi::World& world, const Numbers& images, const Test& test) {
  Indices local;
  for (const std::size_t position : world.block(images.size())) {
    if (test(position)) local.push_back(images[position]);
  }
  return allgather_per_node(world, std::move(local));
}

// The records of all ranks, in rank order. They are kept serialized, so they may differ in size.
template <class Record>
class NodeRecords {
 public:
  NodeRecords() = default;
  NodeRecords(mpi::World& world, std::size_t local_count, const auto& local_record) {
    Bytes packed;
    Indices sizes;
    for (std::size_t i = 0; i < local_count; ++i) {
      const std::size_t start = packed.size();
      pack_onto(packed, local_record(i));
      sizes.push_back(packed.size() - start);
    }
    packed_ = allgather_per_node(world, std::move(packed));
    starts_ = allgather_per_node(world, std::move(sizes), [](std::span<std::size_t> all) {
      std::exclusive_scan(all.begin(), all.end(), all.begin(), std::size_t{0});
    });
  }

  // Thread-safe.
  Record operator[](std::size_t number) const { return unpack<Record>(packed_.subspan(starts_[number])); }

 private:
  Shared<std::byte> packed_;
  Shared<std::size_t> starts_;
};

}  // namespace imk

// Values that every rank needs, in memory that the ranks of a node share. Where that is short, as in a container, each
// rank has a copy. Making them is collective, and so is their end.
#pragma once

#include <numeric>

#include "mpi/communicator/partition.hpp"
#include "mpi/communicator/serialization.hpp"
#include "mpi/world/world.hpp"
#include "pipeline/arrays/matrix.hpp"

namespace imk {

using FillBytes = std::function<void(std::byte*)>;

// Bytes of shared memory that they leave to the work that cannot do without it.
constexpr double kSparedSharedMemory = 1 << 30;

// `fill` is called once for each copy.
Shared<std::byte> fill_per_node(mpi::World& world, std::size_t size, const FillBytes& fill,
                                double spared = kSparedSharedMemory);
// Every rank's bytes, in rank order. `finish` may then change each copy.
Shared<std::byte> allgather_bytes_per_node(mpi::World& world, std::span<const std::byte> own,
                                           const std::function<void(std::span<std::byte>)>& finish);

// Every rank's values, in rank order.
template <class T>
Shared<T> allgather_per_node(mpi::World& world, std::vector<T> own,
                             const std::type_identity_t<std::function<void(std::span<T>)>>& finish = nullptr) {
  const auto finish_bytes = [&](std::span<std::byte> all) {
    if (finish) finish({reinterpret_cast<T*>(all.data()), all.size() / sizeof(T)});
  };
  if (world.size() > 1)
    return as_values<T>(allgather_bytes_per_node(world, std::as_bytes(std::span(own)), finish_bytes));
  if (finish) finish(own);
  return Shared<T>(std::move(own));
}

// The vector that `compute` gives, which must be the same anywhere. One rank of each node calls it.
template <class Compute>
auto compute_per_node(mpi::World& world, const Compute& compute) {
  using T = typename decltype(compute())::value_type;
  if (world.nodes() == world.size()) return Shared<T>(compute());
  std::vector<T> values = world.node_rank() == 0 ? compute() : std::vector<T>();
  auto size = static_cast<double>(values.size() * sizeof(T));
  size = world.allreduce_max(size);
  return as_values<T>(fill_per_node(world, static_cast<std::size_t>(size), [&](std::byte* to) {
    if (world.node_rank() > 0) values = compute();
    std::ranges::copy(std::as_bytes(std::span(values)), to);
  }));
}

// Stands for the numbers of so many images.
struct EveryImage {
  [[nodiscard]] std::size_t size() const { return count; }
  std::size_t operator[](std::size_t position) const { return position; }

  std::size_t count = 0;
};

// Those of `images` whose positions there pass a test. Each rank tests its share.
template <class Numbers, class Test>
Shared<std::size_t> images_where(mpi::World& world, const Numbers& images, const Test& test) {
  Indices own;
  const mpi::Block share = world.block(images.size());
  for (std::size_t position = share.first; position < share.last; ++position) {
    if (test(position)) own.push_back(images[position]);
  }
  return allgather_per_node(world, std::move(own));
}

// Every rank's records of any size, in rank order.
template <class Record>
class NodeRecords {
 public:
  NodeRecords() = default;
  NodeRecords(mpi::World& world, std::size_t own_count, const auto& own_record) {
    Bytes packed;
    Indices sizes;
    for (std::size_t i = 0; i < own_count; ++i) {
      const std::size_t start = packed.size();
      pack_onto(packed, own_record(i));
      sizes.push_back(packed.size() - start);
    }
    packed_ = allgather_per_node(world, std::move(packed));
    starts_ = allgather_per_node(world, std::move(sizes), [](std::span<std::size_t> all) {
      std::exclusive_scan(all.begin(), all.end(), all.begin(), std::size_t{0});
    });
  }

  // For any thread.
  Record operator[](std::size_t number) const { return unpack<Record>(packed_.subspan(starts_[number])); }

 private:
  Shared<std::byte> packed_;
  Shared<std::size_t> starts_;
};

}  // namespace imk

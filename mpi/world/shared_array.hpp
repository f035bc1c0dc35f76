#pragma once

#include <memory>
#include <span>
#include <vector>

#include "mpi/world/world.hpp"

namespace imk::mpi {

// The free bytes for shared memory on this node: in /dev/shm, or in the backing directory that Open MPI was given.
double shared_memory_room();

// Uninitialized memory that all ranks of a node share. Its size may differ between nodes. The constructor, the
// destructor and the methods are collective.
class SharedBytes {
 public:
  SharedBytes(World& world, std::size_t size);
  SharedBytes(const SharedBytes&) = delete;
  SharedBytes& operator=(const SharedBytes&) = delete;
  ~SharedBytes();

  // Makes what each rank wrote visible to the other ranks of its node.
  void publish();

 protected:
  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
  void merge_bytes(std::vector<std::size_t> starts, std::size_t unit);

 private:
  struct Storage;

  World& world_;
  std::unique_ptr<Storage> storage_;
  std::span<std::byte> bytes_;
};

template <class T>
class SharedArray : public SharedBytes {
 public:
  SharedArray(World& world, std::size_t size) : SharedBytes(world, size * sizeof(T)) {}
  [[nodiscard]] std::span<T> values() const {
    return {reinterpret_cast<T*>(bytes().data()), bytes().size() / sizeof(T)};
  }
  // An allgather between nodes, in which node n contributes the values from starts[n] to starts[n + 1].
  void merge(const std::vector<std::size_t>& starts) { merge_bytes(starts, sizeof(T)); }
};

}  // namespace imk::mpi

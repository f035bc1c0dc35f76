#pragma once

#include <memory>
#include <span>
#include <vector>

#include "mpi/world/world.hpp"

namespace imk::mpi {

// Bytes that are free on this node for the ranks to share: the room in /dev/shm, or wherever Open MPI was told to keep
// them.
double shared_memory_room();

// Uninitialized memory that the ranks of a node hold once, together. Nodes may differ in its size. Making and
// destroying one are collective, as are its methods.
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
  // Node n has written the values from starts[n] to starts[n + 1]. Afterwards every node has them all.
  void merge(const std::vector<std::size_t>& starts) { merge_bytes(starts, sizeof(T)); }
};

}  // namespace imk::mpi

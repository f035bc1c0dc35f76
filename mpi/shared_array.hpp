#pragma once

#include <memory>
#include <span>

#include "mpi/world.hpp"

namespace imk::mpi {

// Zeroed memory that the ranks of a node hold once, together. Making and destroying one are collective.
class SharedBytes {
 public:
  SharedBytes(World& world, std::size_t size);
  SharedBytes(const SharedBytes&) = delete;
  SharedBytes& operator=(const SharedBytes&) = delete;
  ~SharedBytes();

  // Makes what each rank wrote visible to the other ranks of its node.
  void publish();
  // Makes it visible on every node. No two ranks may have written different values to one place.
  void merge();

 protected:
  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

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
};

}  // namespace imk::mpi

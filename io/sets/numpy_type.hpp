#pragma once

#include <span>

#include "mpi/communicator/serialization.hpp"

namespace imk::io {

// The type of an array's numbers, as NumPy names it.
struct NumpyType {
  char kind = 'f';  // f for floats, i for signed and u for unsigned integers, b for booleans
  std::size_t size = sizeof(float);
  bool is_swapped = false;  // the byte order is the opposite of the host's

  [[nodiscard]] bool is_known() const;
  // May swap `bytes` in place.
  void to_floats(std::span<std::byte> bytes, std::span<float> values) const;
};

}  // namespace imk::io

#pragma once

#include <span>

#include "mpi/communicator/serialization.hpp"

namespace imk::io {

// The type of an array's numbers, as NumPy names it.
struct Element {
  char kind = 'f';  // or i, u or b
  std::size_t size = sizeof(float);
  bool is_swapped = false;  // its bytes lie in the other order than this machine's

  [[nodiscard]] bool is_known() const;
  // It may change `bytes`.
  void to_floats(std::span<std::byte> bytes, std::span<float> values) const;
};

}  // namespace imk::io

#pragma once

#include <string>

#include "io/error.hpp"

// Keeps the inputs that a process holds at one time within the job's memory.
namespace imk::io {

struct TooLargeForMemory : InputError {
  using InputError::InputError;
};

// The bytes of a node, which this many ranks share. Until this is called, there is no limit.
void limit_input_memory(double node_bytes, std::size_t ranks);
[[nodiscard]] double ranks_on_node();

// Throws TooLargeForMemory unless the node has room for `bytes`. The message begins with `work`, names a --memory that
// would do, and ends with `other_way` if there is one.
void require_memory(double bytes, const std::string& work, const std::string& other_way = "");

// While one lives, its thread may reserve memory for one image.
class DecodingTurn {
 public:
  DecodingTurn() = default;
  DecodingTurn(const DecodingTurn&) = delete;
  DecodingTurn& operator=(const DecodingTurn&) = delete;
  ~DecodingTurn();

  // For a decoder that has read an image's size. Waits until there is room. Throws TooLargeForMemory.
  static void reserve(double bytes);
};

}  // namespace imk::io

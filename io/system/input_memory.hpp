#pragma once

#include <string>

#include "io/error.hpp"

// Keeps the inputs that a process holds at one time within the job's memory.
namespace imk::io {

struct TooLargeForMemory : InputError {
  using InputError::InputError;
};

// Sets the memory of the node, and the number of ranks that share it. Until this is called, there is no limit.
void limit_input_memory(double node_bytes, std::size_t ranks);
[[nodiscard]] double ranks_on_node();

// Throws TooLargeForMemory unless the node has room for `bytes`. The message begins with `work`, names a --memory that
// would do, and ends with `other_way` if there is one.
void require_memory(double bytes, const std::string& work, const std::string& other_way = "");

// The scope in which a thread decodes one image. The destructor releases the memory that the thread has reserved.
class DecodingReservation {
 public:
  DecodingReservation() = default;
  DecodingReservation(const DecodingReservation&) = delete;
  DecodingReservation& operator=(const DecodingReservation&) = delete;
  ~DecodingReservation() { release(); }

  // A decoder calls this once it knows the image's size. It replaces the thread's earlier reservation, and waits until
  // the memory is free. Throws TooLargeForMemory.
  static void reserve(double bytes);

 private:
  static void release();
};

}  // namespace imk::io

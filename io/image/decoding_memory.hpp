#pragma once

#include "io/error.hpp"

// Keeps the images that a process decodes at one time within its memory.
namespace imk::io {

struct TooLargeToDecode : InputError {
  using InputError::InputError;
};

struct DecodingLimits {
  double together = 0;  // bytes for all of this process's threads; an image that needs more is decoded alone
  double alone = 0;     // an image that needs more is refused
};
// Until this is called, there are none.
void limit_decoding(const DecodingLimits& limits);

// While one lives, its thread may reserve memory for one image.
class DecodingTurn {
 public:
  DecodingTurn() = default;
  DecodingTurn(const DecodingTurn&) = delete;
  DecodingTurn& operator=(const DecodingTurn&) = delete;
  ~DecodingTurn();

  // For a decoder that has read an image's size. Waits until there is room. Throws TooLargeToDecode.
  static void reserve(double bytes);
};

}  // namespace imk::io

// What the SIMD loops need at run time: the choice of an instruction set, and scratch memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace imk {

// No vector has more floats than this, so arrays padded to it suit every instruction set.
constexpr std::size_t kMaxLanes = 16;

// The instruction sets that this binary has kernels for and this CPU runs, one bit each. A lower bit is a better set.
std::int64_t available_instruction_sets();
// Dispatches to the best of `sets` from now on. No SIMD loop may be running.
void use_instruction_sets(std::int64_t sets);
std::string instruction_set_name();

// In its scope, this thread treats denormal floats as zero. A small sigma makes many denormals, at 100 cycles each.
class FlushDenormals {
 public:
  FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals();

 private:
  unsigned saved_ = 0;
};

// A scratch array that starts on a cache line. It grows and never shrinks.
class Scratch {
 public:
  Scratch() = default;
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();
  // The values are unspecified, but never uninitialized.
  float* floats(std::size_t count);

 private:
  float* data_ = nullptr;
  std::size_t capacity_ = 0;
};

}  // namespace imk

#pragma once

#include <cstddef>
#include <cstdint>

namespace imk {

// The SplitMix64 generator. The standard distributions differ between C++ libraries, and results must not.
class Random {
 public:
  // Different keys give unrelated streams, so a draw can belong to an image rather than to a rank.
  explicit Random(std::uint64_t seed, std::uint64_t key = 0) : state_(seed) { state_ = next() ^ key; }

  std::uint64_t next() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27U)) * 0x94d049bb133111eb;
    return z ^ (z >> 31U);
  }
  double uniform(double low = 0, double high = 1) {
    return low + (high - low) * static_cast<double>(next() >> 11U) * 0x1p-53;
  }
  std::size_t below(std::size_t count) { return next() % count; }

 private:
  std::uint64_t state_;
};

}  // namespace imk

// Sums whose result does not depend on the number of ranks or threads.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace imk {

// Adds integers over all ranks, in place.
using Reduction = std::function<void(std::span<std::int64_t>)>;
inline void one_rank(std::span<std::int64_t> /*values*/) {}

// A group of ranks that all hold the same data, and divide the terms of a sum among them.
struct Team {
  std::size_t rank = 0, size = 1;
  Reduction sum_over_ranks = one_rank;
};

// `count` sums in fixed point, with a resolution of 2^-40 and a range of 2^54. Integer addition is associative, so the
// totals do not depend on which rank or thread added which term.
class ExactSums {
 public:
  explicit ExactSums(std::size_t count) : limbs_(2 * count) {}

  void add(std::size_t at, double term) {
    const double scaled = term * kHighScale;
    const auto high = static_cast<std::int64_t>(scaled);
    limbs_[2 * at] += high;
    limbs_[2 * at + 1] += static_cast<std::int64_t>((scaled - static_cast<double>(high)) * kLowScale);
  }
  void add(std::size_t first, std::span<const float> terms) {
    for (std::size_t i = 0; i < terms.size(); ++i) add(first + i, terms[i]);
  }

  // Calls `add_chunk` for each of this rank's chunks, on any thread, and returns the totals over all ranks.
  static std::vector<double> over_chunks(std::size_t count, std::size_t chunks, const Reduction& sum_over_ranks,
                                         const std::function<void(std::size_t, ExactSums&)>& add_chunk);

 private:
  static constexpr double kHighScale = 0x1p8, kLowScale = 0x1p32;

  std::vector<std::int64_t> limbs_;  // two for each sum: the multiples of 2^-8, and the remainder in multiples of 2^-40
};

// Distributed rows are partitioned at multiples of this, so a chunk's floating-point sum is the same on any rank.
constexpr std::size_t kChunkRows = 512;

}  // namespace imk

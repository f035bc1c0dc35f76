#pragma once

#include <cstdint>

#include "pipeline/cluster/fuzzy_c_means.hpp"

// Runs fuzzy c-means from seeds, and retries with a lower fuzzifier if centers merge.
namespace imk {

// Up to this many centers are allowed even if a tiny corpus has fewer descriptors, so that centers repeat.
constexpr std::size_t kCentersAlwaysAllowed = 4096;

struct Seeds {
  Matrix centers;
  double collapse_bound = 0;  // see collapse_fuzzifier

  static auto fields(auto& self) { return std::tie(self.centers, self.collapse_bound); }
};

// The least number of descriptors that the seeds should be drawn from.
std::size_t seed_pool_size(std::size_t centers);
Seeds seeds_in(const Matrix& pool, std::size_t count, std::uint64_t seed);

struct Clusters {
  FuzzyCMeansState state;
  double fuzzifier = 0;
  std::size_t merged = 0;

  // Whether more centers merged than would by chance.
  [[nodiscard]] bool too_many_merged() const;
};

// `cluster` must run fuzzy c-means from the given state. If `fuzzifier` is 0, a fuzzifier is chosen here, and lowered
// in further attempts until the centers stay apart.
Clusters distinct_centers(const Seeds& seeds, double fuzzifier,
                          const std::function<void(FuzzyCMeansState& state, double fuzzifier, int attempt)>& cluster);

}  // namespace imk

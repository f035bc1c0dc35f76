#pragma once

#include <cstdint>

#include "pipeline/cluster/fuzzy_c_means.hpp"

// From seeds to centers that have not merged.
namespace imk {

// In a tiny corpus, so many may repeat each other. More must not outnumber the descriptors.
constexpr std::size_t kCentersAlwaysAllowed = 4096;

struct Seeds {
  Matrix centers;
  double collapse_bound = 0;  // of the fuzzifier

  static auto fields(auto& self) { return std::tie(self.centers, self.collapse_bound); }
};

// The descriptors that the seeds are drawn from, at least.
std::size_t seed_pool_size(std::size_t centers);
Seeds seeds_in(const Matrix& pool, std::size_t count, std::uint64_t seed);

struct Clusters {
  FuzzyCMeansState state;
  double fuzzifier = 0;
  std::size_t merged = 0;

  // More than chance would merge.
  [[nodiscard]] bool too_many_merged() const;
};

// `cluster` runs fuzzy c-means from the state that it is given. A fuzzifier of 0 is chosen here, and lowered in
// further attempts until the centers stay apart.
Clusters distinct_centers(const Seeds& seeds, double fuzzifier,
                          const std::function<void(FuzzyCMeansState& state, double fuzzifier, int attempt)>& cluster);

}  // namespace imk

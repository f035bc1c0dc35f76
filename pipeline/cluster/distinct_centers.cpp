#include "pipeline/cluster/distinct_centers.hpp"

#include "pipeline/cluster/fuzzifier.hpp"
#include "pipeline/cluster/seeding.hpp"

namespace imk {
namespace {

constexpr std::size_t kLeastSeedPool = 4096, kSeedPoolPerCenter = 8;
constexpr std::size_t kCentersPerMerge = 100;  // one center in this many may merge by chance
constexpr int kRetries = 3;                    // with a lower fuzzifier; the last retry is k-means

}  // namespace

std::size_t seed_pool_size(std::size_t centers) { return std::max(kLeastSeedPool, kSeedPoolPerCenter * centers); }

Seeds seeds_in(const Matrix& pool, std::size_t count, std::uint64_t seed) {
  return {seed_centers(pool, count, seed), collapse_fuzzifier(pool)};
}

bool Clusters::too_many_merged() const { return merged > state.centers.rows / kCentersPerMerge; }

Clusters distinct_centers(const Seeds& seeds, double fuzzifier,
                          const std::function<void(FuzzyCMeansState&, double, int)>& cluster) {
  Clusters clusters{.fuzzifier = fuzzifier > 0 ? fuzzifier : safe_fuzzifier(seeds.collapse_bound)};
  for (int attempt = 0;; ++attempt) {
    clusters.state = {seeds.centers};
    cluster(clusters.state, clusters.fuzzifier, attempt);
    clusters.merged = merged_centers(seeds.centers, clusters.state.centers);
    if (fuzzifier > 0 || !clusters.too_many_merged() || attempt == kRetries) return clusters;
    clusters.fuzzifier = attempt + 1 == kRetries ? 1 : (1 + clusters.fuzzifier) / 2;
  }
}

}  // namespace imk

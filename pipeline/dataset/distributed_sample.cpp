#include "pipeline/dataset/distributed_sample.hpp"

namespace imk {
namespace {

Indices counts_over_ranks(const Job& job, const Targets& labels, std::size_t classes) {
  const Indices local = labels.counts(classes);
  std::vector<std::int64_t> counts(local.begin(), local.end());
  job.world.allreduce_sums(counts);
  return {counts.begin(), counts.end()};
}

}  // namespace

// The root gathers only the images that are likely to be drawn. If those are too few, the ranks try again with more.
Indices distributed_sample(const Job& job, const Targets& labels, std::size_t classes,
                           std::span<const std::uint64_t> keys, const Sampling& how) {
  constexpr double kFirstSlack = 1.5;
  const std::size_t first = job.world.exscan_sum(keys.size()), total = job.world.allreduce_sum(keys.size());
  if (how.size >= total) return first_indices(total);
  const std::vector<int> strata = labels.strata(counts_over_ranks(job, labels, classes));
  const StratifiedSample sample(counts_over_ranks(job, Targets(strata), classes + 1), how);
  for (double slack = kFirstSlack;; slack *= 2) {
    std::vector<StratifiedSample::Image> candidates;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const StratifiedSample::Image image{.stratum = strata[i], .key = keys[i], .number = first + i};
      if (sample.is_candidate(image, slack)) candidates.push_back(image);
    }
    candidates = job.world.gather(std::move(candidates));
    Indices chosen = job.world.broadcast_result([&] { return sample.among(candidates).value_or(Indices()); });
    if (chosen.size() == how.size) return chosen;
  }
}

}  // namespace imk

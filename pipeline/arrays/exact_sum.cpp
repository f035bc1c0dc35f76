#include "pipeline/arrays/exact_sum.hpp"

#include "pipeline/arrays/parallel.hpp"

namespace imk {

std::vector<double> ExactSums::over_chunks(std::size_t count, std::size_t chunks, const Reduction& sum_over_ranks,
                                           const std::function<void(std::size_t, ExactSums&)>& add_chunk) {
  std::vector<ExactSums> per_thread(thread_count(), ExactSums(count));
  parallel_for(chunks, [&](std::size_t chunk) { add_chunk(chunk, per_thread[thread_number()]); });
  auto& limbs = per_thread[0].limbs_;
  for (std::size_t thread = 1; thread < per_thread.size(); ++thread) {
    for (std::size_t i = 0; i < limbs.size(); ++i) limbs[i] += per_thread[thread].limbs_[i];
  }
  sum_over_ranks(limbs);
  std::vector<double> totals(count);
  for (std::size_t i = 0; i < count; ++i) {
    totals[i] = (static_cast<double>(limbs[2 * i]) + static_cast<double>(limbs[2 * i + 1]) / kLowScale) / kHighScale;
  }
  return totals;
}

}  // namespace imk

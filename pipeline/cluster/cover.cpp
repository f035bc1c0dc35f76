#include "pipeline/cluster/cover.hpp"

#include <cmath>
#include <set>

namespace imk {

// A candidate's gain only shrinks as others are chosen. So a gain is computed again only when it leads, and a candidate
// whose fresh gain still leads is the best.
Indices greedy_cover(CoverProblem problem, std::size_t count) {
  const auto gain_of = [&](std::size_t candidate) {
    const auto row = problem.similarities.row(candidate);
    double gain = 0;
    for (std::size_t i = 0; i < row.size(); ++i)
      gain += problem.weights[i] * std::max(0.0F, row[i] - problem.covered[i]);
    return gain;
  };
  std::set<std::pair<double, std::size_t>> waiting;  // minus the last gain that was computed, and the candidate
  for (std::size_t candidate = 0; candidate < problem.similarities.rows; ++candidate)
    waiting.emplace(-HUGE_VAL, candidate);
  Indices chosen;
  while (chosen.size() < count && !waiting.empty()) {
    const std::size_t leader = waiting.extract(waiting.begin()).value().second;
    waiting.emplace(-gain_of(leader), leader);
    if (waiting.begin()->second != leader) continue;
    waiting.erase(waiting.begin());
    chosen.push_back(leader);
    std::ranges::transform(problem.covered, problem.similarities.row(leader), problem.covered.begin(),
                           std::ranges::max);
  }
  return chosen;
}

}  // namespace imk

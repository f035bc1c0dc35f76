#pragma once

#include <functional>
#include <tuple>
#include <vector>

#include "pipeline/arrays/exact_sum.hpp"
#include "pipeline/arrays/matrix.hpp"

namespace imk {

struct FuzzyCMeansOptions {
  // Larger values blur memberships; past a data-dependent limit all centers merge. 1 is k-means.
  double fuzzifier = 1.15;
  std::size_t max_iterations = 30;
  // Iteration stops when the centers move no more than this on average. Descriptors have a total variance of about 1.
  double tolerance = 1e-4;
};

struct FuzzyCMeansState {
  Matrix centers;
  std::vector<double> movements;  // the mean move of a center in each iteration so far

  static auto fields(auto& self) { return std::tie(self.centers, self.movements); }
};

// Algorithm 2 of the paper, continued from `state`. `local` is this rank's block of descriptors, which starts at a
// multiple of kChunkRows. `sum_over_ranks` is called once an iteration, and `after_iteration` may store the state.
void fuzzy_c_means(const Matrix& local, FuzzyCMeansState& state, const FuzzyCMeansOptions& options,
                   const Reduction& sum_over_ranks, const std::function<void()>& after_iteration = nullptr);

}  // namespace imk

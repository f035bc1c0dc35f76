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
  // The mean move of a center that counts as stable. Descriptors have a total variance of about 1.
  double tolerance = 1e-4;
};

struct FuzzyCMeansState {
  Matrix centers;
  std::vector<double> movements;  // the mean move of a center in each iteration so far

  static auto fields(auto& self) { return std::tie(self.centers, self.movements); }
};

// Algorithm 2 of the paper, continued from `state`. `local` holds this rank's descriptors, cut from the whole at a
// multiple of kChunkRows. `sum_over_ranks` is called once an iteration, and `after_iteration` may store the state.
void fuzzy_c_means(const Matrix& local, FuzzyCMeansState& state, const FuzzyCMeansOptions& options,
                   const Reduction& sum_over_ranks, const std::function<void()>& after_iteration = nullptr);

}  // namespace imk

#include "pipeline/cluster/fuzzy_c_means.hpp"

#include <algorithm>
#include <cmath>

#include "pipeline/arrays/check.hpp"
#include "pipeline/arrays/multiply.hpp"
#include "pipeline/arrays/simd.hpp"
#include "pipeline/cluster/memberships.hpp"

namespace imk {
namespace {

// A chunk is processed in strips, so that a strip's weights stay in cache between the two products.
constexpr std::size_t kStripRows = 48;

// Center v has the column [-2v, |v|^2, 1], whose dot product with [x, 1, |x|^2] is |x - v|^2.
Matrix distance_table(const Matrix& centers) {
  const std::size_t d = centers.columns;
  Matrix table(d + 2, round_up(centers.rows, kMaxLanes));
  std::fill_n(table.at(d), table.columns, kNoCenter);
  for (std::size_t c = 0; c < centers.rows; ++c) {
    for (std::size_t k = 0; k < d; ++k) table.at(k)[c] = -2 * centers.at(c)[k];
    table.at(d)[c] = squared_norm(centers.row(c));
    table.at(d + 1)[c] = 1;
  }
  return table;
}

// Adds one chunk's sums to `total`, which has a column for each center: the sum of u^f x, and below it that of u^f.
void add_weighted_sums(const Matrix& local, std::size_t chunk, const Matrix& table, double fuzzifier,
                       ExactSums& total) {
  thread_local Scratch point_scratch, weight_scratch, sum_scratch;
  const std::size_t d = local.columns, p = table.columns, start = chunk * kChunkRows;
  float* points = point_scratch.floats(kStripRows * (d + 2));
  float* weights = weight_scratch.floats(kStripRows * p);
  float* sums = sum_scratch.floats((d + 1) * p);
  const std::size_t end = std::min(local.rows, start + kChunkRows);
  for (std::size_t first = start; first < end; first += kStripRows) {
    const std::size_t rows = std::min(kStripRows, end - first);
    for (std::size_t r = 0; r < rows; ++r) {
      float* tail = std::copy_n(local.at(first + r), d, points + r * (d + 2));
      tail[0] = 1;
      tail[1] = squared_norm(local.row(first + r));
    }
    multiply({.rows = rows,
              .depth = d + 2,
              .columns = p,
              .left = as_stored(points, d + 2),
              .right = {table.at(0), p},
              .out = {weights, p}});
    distances_to_weights(weights, rows, p, fuzzifier);
    multiply({.rows = d + 1,
              .depth = rows,
              .columns = p,
              .left = transposed(points, d + 2),
              .right = {weights, p},
              .out = {sums, p},
              .accumulate = first != start});
  }
  total.add(0, {sums, (d + 1) * p});
}

}  // namespace

void fuzzy_c_means(const Matrix& local, FuzzyCMeansState& state, const FuzzyCMeansOptions& options,
                   const Reduction& sum_over_ranks, const std::function<void()>& after_iteration) {
  Matrix& centers = state.centers;
  const std::size_t d = centers.columns;
  IMK_CHECK(local.columns == d);
  while (state.movements.size() < options.max_iterations &&
         (state.movements.empty() || state.movements.back() > options.tolerance)) {
    const Matrix table = distance_table(centers);
    const std::size_t p = table.columns;
    const auto sums = ExactSums::over_chunks(
        (d + 1) * p, divide_up(local.rows, kChunkRows), sum_over_ranks,
        [&](std::size_t chunk, ExactSums& total) { add_weighted_sums(local, chunk, table, options.fuzzifier, total); });
    double movement = 0;
    for (std::size_t c = 0; c < centers.rows; ++c) {
      const double weight = sums[d * p + c];
      if (weight < 1e-7) continue;  // nothing pulls on this center, within the sums' resolution
      double squared_move = 0;
      for (std::size_t k = 0; k < d; ++k) {
        const double mean = sums[k * p + c] / weight;
        squared_move += std::pow(mean - centers.at(c)[k], 2);
        centers.at(c)[k] = static_cast<float>(mean);
      }
      movement += std::sqrt(squared_move);
    }
    state.movements.push_back(movement / static_cast<double>(centers.rows));
    if (after_iteration) after_iteration();
  }
}

}  // namespace imk

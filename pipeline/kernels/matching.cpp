// The Matching kernel of the paper's section II for a block of image pairs. Each local kernel rises with a score (minus
// half the squared distance, or the dot product), so it is applied only to each descriptor's best score.
#include <cmath>
#include <limits>
#include <numbers>

#include "pipeline/kernels/gram.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/kernels/matching.cpp"
#include <hwy/foreach_target.h>

#include "pipeline/arrays/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace imk::HWY_NAMESPACE {
namespace {

constexpr float kWorst = std::numeric_limits<float>::lowest();

enum class Score { kCloseness, kDot, kAbsoluteDot };

// Transposes a set's descriptors into panels of a tile's width. Copies of the last descriptor pad the last panel.
void pack_set(Encoding set, std::size_t width, float* packed) {
  const std::size_t count = set.size() / width;
  for (std::size_t j = 0; j < round_up(count, kTileColumns); ++j) {
    float* to = packed + j / kTileColumns * kTileColumns * width + j % kTileColumns;
    for (std::size_t k = 0; k < width; ++k) to[k * kTileColumns] = set[std::min(j, count - 1) * width + k];
  }
}

template <Score kScore, std::size_t kVectors>
HWY_INLINE void score_tile(const TileRows& rows, std::size_t d, const float* panel, Tile<1>& row_best, float* best_y) {
  Tile<kVectors> tile;
  IMK_FOR_TILE(r, v, kVectors) {
    tile.at[r][v] = kScore == Score::kCloseness
                        ? hn::Add(splat(rows[r][d]), load(panel + d * kTileColumns + v * kLanes))
                        : splat(0);
  }
  tile.add_products(rows, 0, 1, panel, kTileColumns, d);
  Vector column_best[kVectors];
  for (std::size_t v = 0; v < kVectors; ++v) column_best[v] = load(best_y + v * kLanes);
  IMK_FOR_TILE(r, v, kVectors) {
    const Vector score = kScore == Score::kAbsoluteDot ? hn::Abs(tile.at[r][v]) : tile.at[r][v];
    row_best.at[r][0] = hn::Max(row_best.at[r][0], score);
    column_best[v] = hn::Max(column_best[v], score);
  }
  for (std::size_t v = 0; v < kVectors; ++v) store(column_best[v], best_y + v * kLanes);
}

// Writes each descriptor's best score against the other set: `best_x` for the set x, and `best_y` for y.
template <Score kScore>
void best_scores(Encoding x, const float* packed_y, std::size_t y_count, std::size_t d, float* best_x, float* best_y) {
  const std::size_t x_count = x.size() / (d + 1);
  std::fill_n(best_y, round_up(y_count, kTileColumns), kWorst);
  for (std::size_t i = 0; i < x_count; i += kTileRows) {
    const TileRows rows = tile_rows(i, x_count, [&](std::size_t r) { return x.data() + r * (d + 1); });
    Tile<1> row_best;
    IMK_FOR_TILE(r, v, 1) row_best.at[r][v] = splat(kWorst);
    std::size_t j = 0;
    for (; j + kTileColumns - kLanes < y_count; j += kTileColumns) {
      score_tile<kScore, kTileVectors>(rows, d, packed_y + j * (d + 1), row_best, best_y + j);
    }
    for (const float* panel = packed_y + j * (d + 1); j < y_count; j += kLanes, panel += kLanes) {
      score_tile<kScore, 1>(rows, d, panel, row_best, best_y + j);
    }
    IMK_FOR_TILE(r, v, 1) best_x[i + r] = max_of(row_best.at[r][v]);
  }
}

// One direction's term of the kernel, from `count` best scores. `scores` must have room for kLanes more values.
double local_kernel_sum(const Kernel& kernel, double sigma, float* scores, std::size_t count) {
  const bool gaussian = kernel.local == LocalKernel::kGaussian;
  const int degree = kernel.local == LocalKernel::kPolynomial ? kernel.degree : 1;
  const ScaledExp2 exponential(static_cast<float>(std::numbers::log2e / (sigma * sigma)));
  std::fill_n(scores + count, kLanes, gaussian ? kWorst : 0);
  Vector sum = splat(0);
  for (std::size_t i = 0; i < count; i += kLanes) {
    Vector value = gaussian ? exponential(load(scores + i)) : load(scores + i);
    for (int power = 1; power < degree; ++power) value = hn::Mul(value, load(scores + i));
    sum = hn::Add(sum, value);
  }
  return sum_of(sum) / (kernel.raw ? 1 : 2 * static_cast<double>(count));
}

}  // namespace

void matching_tiles(const Kernel& kernel, const GramBlock& block) {
  thread_local Scratch packed_scratch, x_scratch, y_scratch;
  const std::size_t width = block.dimension + 1;
  auto find_best = best_scores<Score::kDot>;
  if (kernel.local == LocalKernel::kGaussian) find_best = best_scores<Score::kCloseness>;
  if (kernel.local == LocalKernel::kPolynomial && kernel.degree % 2 == 0) find_best = best_scores<Score::kAbsoluteDot>;
  for (std::size_t c = 0; c < block.columns.size(); ++c) {
    const std::size_t y_count = block.columns[c].size() / width;
    float* packed = packed_scratch.floats(round_up(y_count, kTileColumns) * width);
    float* best_y = y_scratch.floats(y_count + kTileColumns);
    pack_set(block.columns[c], width, packed);
    for (std::size_t r = block.lower ? c : 0; r < block.rows.size(); ++r) {
      const std::size_t x_count = block.rows[r].size() / width;
      float* best_x = x_scratch.floats(x_count + kTileRows + kLanes);
      find_best(block.rows[r], packed, y_count, block.dimension, best_x, best_y);
      for (std::size_t s = 0; s < block.sigmas.size(); ++s) {
        const double value = local_kernel_sum(kernel, block.sigmas[s], best_x, x_count) +
                             local_kernel_sum(kernel, block.sigmas[s], best_y, y_count);
        block.out[s * block.sigma_stride + r * block.row_stride + c] += static_cast<float>(block.weight * value);
      }
    }
  }
}

}  // namespace imk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace imk {

HWY_EXPORT(matching_tiles);

void add_matching_block(const Kernel& kernel, const GramBlock& block) {
  HWY_DYNAMIC_DISPATCH(matching_tiles)(kernel, block);
}

}  // namespace imk
#endif

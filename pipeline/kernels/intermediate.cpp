// Equation 4 of the paper for a block of image pairs. Distance, exponential and sum are fused in registers.
#include <cmath>
#include <numbers>

#include "pipeline/kernels/gram.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/kernels/intermediate.cpp"
#include <hwy/foreach_target.h>

#include "pipeline/arrays/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace imk::HWY_NAMESPACE {
namespace {

// The packed columns of one pass stay in the L2 cache. With several sigmas there are more sums to carry from pass to
// pass, so a pass takes fewer columns and more centers.
constexpr std::size_t kPackedFloats = 104 << 10;
constexpr std::size_t block_columns(std::size_t rungs) { return rungs > 1 ? 96 : 384; }
constexpr std::size_t kTileFloats = kTileRows * kTileColumns;
// Each halving of sigma quadruples the rounding error of the exponential that it starts from.
constexpr std::size_t kLongestLadder = 5;

// Sigmas that halve from each to the next: k(sigma / 2) = k(sigma)^4, so they share one exponential.
struct Ladder {
  Indices rungs;  // positions in GramBlock::sigmas
  float gain = 0;
};

std::vector<Ladder> ladders_of(std::span<const double> sigmas) {
  Indices order = first_indices(sigmas.size());
  std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) { return sigmas[a] > sigmas[b]; });
  std::vector<Ladder> ladders;
  for (const std::size_t s : order) {
    const auto below = std::find_if(ladders.begin(), ladders.end(), [&](const Ladder& ladder) {
      return ladder.rungs.size() < kLongestLadder && std::abs(sigmas[ladder.rungs.back()] / sigmas[s] - 2) < 1e-9;
    });
    if (below != ladders.end()) {
      below->rungs.push_back(s);
    } else {
      ladders.push_back({{s}, static_cast<float>(std::numbers::log2e / (sigmas[s] * sigmas[s]))});
    }
  }
  return ladders;
}

// Transposes the floats [first, first + count) of each column's encoding into panels of a tile's width.
void pack_columns(std::span<const Encoding> columns, std::size_t first, std::size_t count, float* packed) {
  for (std::size_t c = 0; c < columns.size(); c += kLanes) {
    std::array<const float*, kLanes> from{};
    for (std::size_t i = 0; i < kLanes; ++i) from[i] = columns[std::min(c + i, columns.size() - 1)].data() + first;
    float* to = packed + c / kTileColumns * kTileColumns * count + c % kTileColumns;
    // The last square overlaps the one before it, rather than run past the encodings.
    for (std::size_t next = 0; count >= kLanes && next < count; next += kLanes) {
      const std::size_t k = std::min(next, count - kLanes);
      Vector square[kLanes];
      HWY_UNROLL(16)
      for (std::size_t i = 0; i < kLanes; ++i) square[i] = load(from[i] + k);
      transpose(square);
      HWY_UNROLL(16)
      for (std::size_t i = 0; i < kLanes; ++i) store(square[i], to + (k + i) * kTileColumns);
    }
    for (std::size_t k = 0; count < kLanes && k < count; ++k) {
      for (std::size_t i = 0; i < kLanes; ++i) to[k * kTileColumns + i] = from[i][k];
    }
  }
}

// One pass over the rows covers some of the centers: the floats [first, first + count) of each encoding.
struct Pass {
  std::size_t dimension = 0, first = 0, count = 0;
  std::size_t rungs = 1;
  float gain = 0;
  int degree = 1;
};

// Sets `tile` to -|x - y|^2 / 2 for one center's selected descriptors. Prefetches `upcoming`, a row of the next tile.
template <std::size_t kVectors>
HWY_INLINE void exponents(std::size_t d, std::size_t at, const TileRows& rows, const float* upcoming,
                          const float* panel, Tile<kVectors>& tile) {
  IMK_FOR_TILE(r, v, kVectors)
  tile.at[r][v] = hn::Add(splat(rows[r][at + d]), load(panel + d * kTileColumns + v * kLanes));
  for (std::size_t i = 0; i <= d; i += kMaxLanes) __builtin_prefetch(upcoming + at + i, 0, 2);
  tile.add_products(rows, at, 1, panel, kTileColumns, d);
}

template <std::size_t kVectors>
HWY_NOINLINE void add_gaussians(const Pass pass, const TileRows rows, const float* upcoming, const float* panel,
                                float* sums) {
  const ScaledExp2 gaussian(pass.gain);
  const std::size_t d = pass.dimension;
  for (std::size_t at = pass.first; at < pass.first + pass.count; at += d + 1, panel += (d + 1) * kTileColumns) {
    Tile<kVectors> tile;
    exponents(d, at, rows, upcoming, panel, tile);
    IMK_FOR_TILE(r, v, kVectors) {
      float* sum = sums + r * kTileColumns + v * kLanes;
      store(gaussian.add_roughly(tile.at[r][v], load(sum)), sum);
    }
  }
}

// Adds `count` tiles of values to the first rung's sums, their fourth powers to the second's, and so on.
template <std::size_t kRungs>
void climb_ladder(const float* values, std::size_t count, float* sums) {
  for (std::size_t i = 0; i < kTileFloats; i += kLanes) {
    Vector sum[kRungs];
    for (std::size_t rung = 0; rung < kRungs; ++rung) sum[rung] = load(sums + rung * kTileFloats + i);
    HWY_UNROLL(8)
    for (std::size_t tile = 0; tile < count; ++tile) {
      Vector value = load(values + tile * kTileFloats + i);
      sum[0] = hn::Add(sum[0], value);
      HWY_UNROLL(4)
      for (std::size_t rung = 1; rung < kRungs; ++rung) {
        const Vector square = hn::Mul(value, value);
        sum[rung] = hn::MulAdd(square, square, sum[rung]);
        value = hn::Mul(square, square);
      }
    }
    for (std::size_t rung = 0; rung < kRungs; ++rung) store(sum[rung], sums + rung * kTileFloats + i);
  }
}

// The exponentials of a few centers wait in the L1 cache, so that each rung's sum is stored once for all of them.
template <std::size_t kVectors>
HWY_NOINLINE void add_ladders(const Pass pass, const TileRows rows, const float* upcoming, const float* panel,
                              float* sums) {
  constexpr std::size_t kWaiting = 16;
  constexpr std::array kClimbs{climb_ladder<2>, climb_ladder<3>, climb_ladder<4>, climb_ladder<kLongestLadder>};
  thread_local Scratch scratch;
  float* values = scratch.floats(kWaiting * kTileFloats);
  const ScaledExp2 gaussian(pass.gain);
  const std::size_t d = pass.dimension, end = pass.first + pass.count;
  for (std::size_t at = pass.first; at < end;) {
    std::size_t count = 0;
    for (; count < kWaiting && at < end; ++count, at += d + 1, panel += (d + 1) * kTileColumns) {
      Tile<kVectors> tile;
      exponents(d, at, rows, upcoming, panel, tile);
      IMK_FOR_TILE(r, v, kVectors)
      store(gaussian(tile.at[r][v]), values + count * kTileFloats + r * kTileColumns + v * kLanes);
    }
    kClimbs[pass.rungs - 2](values, count, sums);
  }
}

template <std::size_t kVectors>
HWY_NOINLINE void add_powers(const Pass pass, const TileRows rows, const float* /*upcoming*/, const float* panel,
                             float* sums) {
  const std::size_t d = pass.dimension;
  for (std::size_t at = pass.first; at < pass.first + pass.count; at += d + 1, panel += (d + 1) * kTileColumns) {
    Tile<kVectors> tile;
    IMK_FOR_TILE(r, v, kVectors) tile.at[r][v] = splat(0);
    tile.add_products(rows, at, 1, panel, kTileColumns, d);
    IMK_FOR_TILE(r, v, kVectors) {
      const Vector dot = tile.at[r][v];
      for (int power = 1; power < pass.degree; ++power) tile.at[r][v] = hn::Mul(tile.at[r][v], dot);
      float* sum = sums + r * kTileColumns + v * kLanes;
      store(hn::Add(load(sum), tile.at[r][v]), sum);
    }
  }
}

template <std::size_t kVectors>
auto tile_kernel(LocalKernel local, std::size_t rungs) {
  if (local != LocalKernel::kGaussian) return add_powers<kVectors>;
  return rungs > 1 ? add_ladders<kVectors> : add_gaussians<kVectors>;
}

// Adds the finished sums of the tile at (top, left) to the block.
void emit_tile(const GramBlock& block, const Ladder& ladder, float scale, std::size_t top, std::size_t left,
               const float* sums) {
  const std::size_t height = std::min(kTileRows, block.rows.size() - top),
                    width = std::min(kTileColumns, block.columns.size() - left);
  for (std::size_t rung = 0; rung < ladder.rungs.size(); ++rung) {
    for (std::size_t r = 0; r < height; ++r) {
      float* out = block.out + ladder.rungs[rung] * block.sigma_stride + (top + r) * block.row_stride + left;
      const float* sum = sums + rung * kTileFloats + r * kTileColumns;
      std::size_t c = 0;
      for (; c + kLanes <= width; c += kLanes) {
        store(hn::Add(load(out + c), hn::Mul(splat(scale), load(sum + c))), out + c);
      }
      for (; c < width; ++c) out[c] += scale * sum[c];
    }
  }
}

// Adds the kernel values of all rows with the block_columns() columns that start at `left`.
void add_columns(const Kernel& kernel, const GramBlock& block, const Ladder& ladder, std::size_t left) {
  thread_local Scratch packed_scratch, sums_scratch;
  const std::size_t rungs = ladder.rungs.size(), height = block.rows.size(), width = block.dimension + 1;
  const auto columns = block.columns.subspan(left, std::min(block_columns(rungs), block.columns.size() - left));
  const std::size_t size = columns[0].size(), centers = size / width, panels = divide_up(columns.size(), kTileColumns);
  const std::size_t pass_floats =
      std::max<std::size_t>(1, kPackedFloats / std::max<std::size_t>(96, panels * kTileColumns) / width) * width;
  float* packed = packed_scratch.floats(panels * kTileColumns * pass_floats);
  float* all_sums = sums_scratch.floats(divide_up(height, kTileRows) * panels * rungs * kTileFloats);
  const auto scale = static_cast<float>(block.weight / (kernel.raw ? 1 : static_cast<double>(centers)));
  const int degree = kernel.local == LocalKernel::kPolynomial ? kernel.degree : 1;

  for (std::size_t first = 0; first < size; first += pass_floats) {
    const Pass pass{block.dimension, first, std::min(pass_floats, size - first), rungs, ladder.gain, degree};
    pack_columns(columns, first, pass.count, packed);
    float* sums = all_sums;
    for (std::size_t row = 0; row < height; row += kTileRows) {
      const TileRows rows = tile_rows(row, height, [&](std::size_t r) { return block.rows[r].data(); });
      for (std::size_t c = 0; c < columns.size() && (!block.lower || left + c < row + kTileRows); c += kTileColumns) {
        if (first == 0) std::fill_n(sums, rungs * kTileFloats, 0.0F);
        const Encoding upcoming = block.rows[std::min(row + kTileRows + c / kTileColumns, height - 1)];
        with_vectors_for(columns.size() - c, [&](auto vectors) HWY_ATTR {
          tile_kernel<vectors()>(kernel.local, rungs)(pass, rows, upcoming.data(), packed + c * pass.count, sums);
        });
        if (first + pass.count == size) emit_tile(block, ladder, scale, row, left + c, sums);
        if (pass.count < size) sums += rungs * kTileFloats;  // a single pass carries nothing over
      }
    }
  }
}

}  // namespace

void intermediate_tiles(const Kernel& kernel, const GramBlock& block) {
  std::vector<Ladder> ladders;
  if (kernel.local == LocalKernel::kGaussian) {
    ladders = ladders_of(block.sigmas);
  } else {
    for (std::size_t s = 0; s < block.sigmas.size(); ++s) ladders.push_back({{s}});
  }
  for (const Ladder& ladder : ladders) {
    for (std::size_t left = 0; left < block.columns.size(); left += block_columns(ladder.rungs.size())) {
      add_columns(kernel, block, ladder, left);
    }
  }
}

}  // namespace imk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace imk {

HWY_EXPORT(intermediate_tiles);

void add_intermediate_block(const Kernel& kernel, const GramBlock& block) {
  HWY_DYNAMIC_DISPATCH(intermediate_tiles)(kernel, block);
}

}  // namespace imk
#endif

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

// The packed columns of one pass, kBlockColumns x kPassFloats, stay in the L2 cache.
constexpr std::size_t kBlockColumns = 192, kPassFloats = 512;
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

// Floats [first, first + count) of each column, transposed into panels of a tile's width.
void pack_columns(std::span<const Item> columns, std::size_t first, std::size_t count, float* packed) {
  constexpr std::size_t kRun = 64;
  for (std::size_t panel = 0; panel < columns.size(); panel += kTileColumns) {
    const std::size_t width = std::min(kTileColumns, columns.size() - panel);
    for (std::size_t k = 0; k < count; k += kRun) {
      const std::size_t run = std::min(kRun, count - k);
      for (std::size_t c = 0; c < width; ++c) {
        const float* from = columns[panel + c].data() + first + k;
        float* to = packed + panel * count + k * kTileColumns + c;
        HWY_UNROLL(8)
        for (std::size_t i = 0; i < run; ++i) to[i * kTileColumns] = from[i];
      }
    }
  }
}

struct Pass {
  std::size_t dimension = 0, first = 0, count = 0;  // which floats of the items
  std::size_t rungs = 1;
  float gain = 0;
  int degree = 1;
};

template <std::size_t kVectors>
HWY_INLINE void add_to(const Tile<kVectors>& tile, float* sums) {
  IMK_FOR_TILE(r, v, kVectors) {
    float* sum = sums + r * kTileColumns + v * kLanes;
    store(hn::Add(load(sum), tile.at[r][v]), sum);
  }
}

template <std::size_t kVectors>
HWY_NOINLINE void add_gaussians(const Pass pass, const TileRows rows, const float* panel, float* sums) {
  const ScaledExp2 gaussian(pass.gain);
  const std::size_t d = pass.dimension;
  for (std::size_t at = pass.first; at < pass.first + pass.count; at += d + 1, panel += (d + 1) * kTileColumns) {
    Tile<kVectors> tile;
    IMK_FOR_TILE(r, v, kVectors) {
      tile.at[r][v] = hn::Add(splat(rows[r][at + d]), load(panel + d * kTileColumns + v * kLanes));
    }
    tile.add_products(rows, at, 1, panel, kTileColumns, d);
    IMK_FOR_TILE(r, v, kVectors) tile.at[r][v] = gaussian(tile.at[r][v]);
    add_to(tile, sums);
    for (std::size_t rung = 1; rung < pass.rungs; ++rung) {
      IMK_FOR_TILE(r, v, kVectors) {
        const Vector square = hn::Mul(tile.at[r][v], tile.at[r][v]);
        tile.at[r][v] = hn::Mul(square, square);
      }
      add_to(tile, sums + rung * kTileFloats);
    }
  }
}

template <std::size_t kVectors>
HWY_NOINLINE void add_powers(const Pass pass, const TileRows rows, const float* panel, float* sums) {
  const std::size_t d = pass.dimension;
  for (std::size_t at = pass.first; at < pass.first + pass.count; at += d + 1, panel += (d + 1) * kTileColumns) {
    Tile<kVectors> tile;
    IMK_FOR_TILE(r, v, kVectors) tile.at[r][v] = splat(0);
    tile.add_products(rows, at, 1, panel, kTileColumns, d);
    IMK_FOR_TILE(r, v, kVectors) {
      const Vector dot = tile.at[r][v];
      for (int power = 1; power < pass.degree; ++power) tile.at[r][v] = hn::Mul(tile.at[r][v], dot);
    }
    add_to(tile, sums);
  }
}

// The columns from `left`, at most kBlockColumns of them, against all rows.
void add_columns(const Kernel& kernel, const GramBlock& block, const Ladder& ladder, std::size_t left) {
  thread_local Scratch packed_scratch, sums_scratch;
  const auto columns = block.columns.subspan(left, std::min(kBlockColumns, block.columns.size() - left));
  const std::size_t size = columns[0].size(), width = block.dimension + 1, rungs = ladder.rungs.size();
  const std::size_t pass_floats = std::max<std::size_t>(1, kPassFloats / width) * width;
  const std::size_t panels = divide_up(columns.size(), kTileColumns), height = block.rows.size();
  const std::size_t sum_count = divide_up(height, kTileRows) * panels * rungs * kTileFloats;
  float* packed = packed_scratch.floats(panels * kTileColumns * pass_floats);
  float* sums = sums_scratch.floats(sum_count);
  std::fill_n(sums, sum_count, 0.0F);
  const auto sums_at = [&](std::size_t row, std::size_t column) {
    return sums + (row / kTileRows * panels + column / kTileColumns) * rungs * kTileFloats;
  };

  for (std::size_t first = 0; first < size; first += pass_floats) {
    const Pass pass{block.dimension, first,       std::min(pass_floats, size - first),
                    rungs,           ladder.gain, kernel.local == LocalKernel::kPolynomial ? kernel.degree : 1};
    pack_columns(columns, first, pass.count, packed);
    for (std::size_t row = 0; row < height; row += kTileRows) {
      const TileRows rows = tile_rows(row, height, [&](std::size_t r) { return block.rows[r].data(); });
      for (std::size_t c = 0; c < columns.size() && (!block.lower || left + c < row + kTileRows); c += kTileColumns) {
        with_vectors_for(columns.size() - c, [&](auto vectors) HWY_ATTR {
          const auto add = kernel.local == LocalKernel::kGaussian ? add_gaussians<vectors()> : add_powers<vectors()>;
          add(pass, rows, packed + c * pass.count, sums_at(row, c));
        });
      }
    }
  }

  const std::size_t centers = size / width;
  const auto scale = static_cast<float>(block.weight / (kernel.raw ? 1 : static_cast<double>(centers)));
  for (std::size_t rung = 0; rung < rungs; ++rung) {
    for (std::size_t row = 0; row < height; ++row) {
      float* out = block.out + ladder.rungs[rung] * block.sigma_stride + row * block.row_stride + left;
      for (std::size_t c = 0; c < columns.size(); c += kTileColumns) {
        const float* sum = sums_at(row, c) + rung * kTileFloats + row % kTileRows * kTileColumns;
        const std::size_t count = std::min(kTileColumns, columns.size() - c);
        for (std::size_t i = 0; i < count; ++i) out[c + i] += scale * sum[i];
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
    for (std::size_t left = 0; left < block.columns.size(); left += kBlockColumns) {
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

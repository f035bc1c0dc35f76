#include "pipeline/arrays/multiply.hpp"

#include "pipeline/arrays/check.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/arrays/multiply.cpp"
#include <hwy/foreach_target.h>

#include "pipeline/arrays/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace imk::HWY_NAMESPACE {
namespace {

constexpr std::size_t kPanelDepth = 128;  // a panel of `right` fills half of the L1 cache
// The last panel may be deeper. Otherwise 128 components, their position and their norm would need two passes.
constexpr std::size_t kDeepestPanel = kPanelDepth + 8;
constexpr std::size_t kBlockRows = 16 * kTileRows;

// The depth of the panel that starts at row `k` of `right`.
std::size_t panel_depth(const Product& p, std::size_t k) {
  return p.depth - k <= kDeepestPanel ? p.depth - k : kPanelDepth;
}

void copy_panel(const float* panel, std::size_t stride, std::size_t depth, std::size_t width, float* padded) {
  for (std::size_t i = 0; i < depth; ++i, panel += stride, padded += kTileColumns) {
    if (width == kTileColumns) {
      for (std::size_t at = 0; at < kTileColumns; at += kLanes) store(load(panel + at), padded + at);
    } else {
      std::copy_n(panel, width, padded);
    }
  }
}

// Adds one panel's products to `out`, in the block of rows from `first_row` and the columns from `column`.
template <std::size_t kVectors>
void multiply_panel(const Product& p, const float* panel, std::size_t stride, std::size_t first_row, std::size_t column,
                    std::size_t k) {
  const std::size_t width = std::min(kTileColumns, p.columns - column);
  const bool fresh = k == 0 && !p.accumulate;
  thread_local Scratch scratch;
  float* edge = scratch.floats(kTileRows * kTileColumns);  // stands in for a partial tile at the edge of `out`
  for (std::size_t row = first_row; row < std::min(p.rows, first_row + kBlockRows); row += kTileRows) {
    const std::size_t height = std::min(kTileRows, p.rows - row);
    const bool whole = height == kTileRows && width == kVectors * kLanes;
    float* out = p.out.values + row * p.out.stride + column;
    float* target = whole ? out : edge;
    const std::size_t target_stride = whole ? p.out.stride : kTileColumns;
    for (std::size_t r = 0; !whole && !fresh && r < height; ++r) {
      std::copy_n(out + r * p.out.stride, width, &edge[r * kTileColumns]);
    }
    Tile<kVectors> tile;
    IMK_FOR_TILE(r, v, kVectors) tile.at[r][v] = fresh ? splat(0) : load(target + r * target_stride + v * kLanes);
    tile.add_products(tile_rows(row, p.rows, [&](std::size_t r) { return p.left.values + r * p.left.row_step; }),
                      k * p.left.depth_step, p.left.depth_step, panel, stride, panel_depth(p, k));
    IMK_FOR_TILE(r, v, kVectors) store(tile.at[r][v], target + r * target_stride + v * kLanes);
    for (std::size_t r = 0; !whole && r < height; ++r) {
      std::copy_n(&edge[r * kTileColumns], width, out + r * p.out.stride);
    }
  }
}

}  // namespace

void multiply_tiles(const Product& p) {
  thread_local Scratch scratch;
  float* padded = scratch.floats(kDeepestPanel * kTileColumns);
  for (std::size_t row = 0; row < p.rows; row += kBlockRows) {
    // A product of depth 0 also takes one pass, which writes zeros.
    for (std::size_t k = 0; k == 0 || k < p.depth; k += std::max<std::size_t>(1, panel_depth(p, k))) {
      for (std::size_t column = 0; column < p.columns; column += kTileColumns) {
        const std::size_t width = std::min(kTileColumns, p.columns - column);
        const float* panel = p.right.values + k * p.right.stride + column;
        // Copying the panel keeps loads in bounds and aligned, and stops long strides from crowding one cache set.
        const bool copied = width % kLanes != 0 || p.rows > 8 * kTileRows || (p.rows > 2 * kTileRows && p.depth > 64);
        if (copied) copy_panel(panel, p.right.stride, panel_depth(p, k), width, padded);
        with_vectors_for(width, [&](auto vectors) HWY_ATTR {
          multiply_panel<vectors()>(p, copied ? padded : panel, copied ? kTileColumns : p.right.stride, row, column, k);
        });
      }
    }
  }
}

}  // namespace imk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace imk {

HWY_EXPORT(multiply_tiles);

void multiply(const Product& product) {
  IMK_CHECK(product.columns <= product.right.stride && product.columns <= product.out.stride);
  const FlushDenormals flush;
  HWY_DYNAMIC_DISPATCH(multiply_tiles)(product);
}

void multiply(const Matrix& left, const Matrix& right, Matrix& out) {
  IMK_CHECK(left.columns == right.rows);
  out.reshape(left.rows, right.columns);
  multiply({.rows = left.rows,
            .depth = left.columns,
            .columns = right.columns,
            .left = as_stored(left.at(0), left.columns),
            .right = {right.at(0), right.columns},
            .out = {out.at(0), out.columns}});
}

Matrix scatter_of(const Matrix& rows) {
  const std::size_t d = rows.columns;
  Matrix scatter(d, d);
  multiply({.rows = d,
            .depth = rows.rows,
            .columns = d,
            .left = transposed(rows.at(0), d),
            .right = {rows.at(0), d},
            .out = {scatter.at(0), d}});
  return scatter;
}

}  // namespace imk
#endif

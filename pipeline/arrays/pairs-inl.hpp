// Matrix products in 16-bit whole numbers, which most CPUs compute up to twice as fast as floats. Highway includes this
// once for each instruction set, hence the unusual include guard.
#if defined(IMK_PAIRS_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef IMK_PAIRS_INL_HPP
#undef IMK_PAIRS_INL_HPP
#else
#define IMK_PAIRS_INL_HPP
#endif

#include <bit>

#include "pipeline/arrays/multiply.hpp"
#include "pipeline/arrays/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace imk::HWY_NAMESPACE {

// Two 16-bit numbers in the bits of a float, which is never read as one.
using Pair = float;
using IntVector = hn::Vec<Ints>;

HWY_INLINE Pair pair_of(float low, float high) {
  const auto bits = [](float count) { return std::bit_cast<std::uint32_t>(count + kRounder); };
  return std::bit_cast<Pair>((bits(low) & 0xffffU) | bits(high) << 16U);
}

// In each lane, the product of the low halves plus that of the high ones.
HWY_INLINE IntVector pair_products(Vector a, Vector b) {
#if HWY_TARGET == HWY_SCALAR
  const auto high = [](Vector pair) { return hn::ShiftRight<16>(hn::BitCast(Ints(), pair)); };
  const auto low = [](Vector pair) { return hn::ShiftRight<16>(hn::ShiftLeft<16>(hn::BitCast(Ints(), pair))); };
  return hn::Add(hn::Mul(low(a), low(b)), hn::Mul(high(a), high(b)));
#else
  const hn::Repartition<std::int16_t, Ints> halves;
  const IntVector zero = hn::Zero(Ints());
  IntVector rest = zero;
  const IntVector sum =
      hn::ReorderWidenMulAccumulate(Ints(), hn::BitCast(halves, a), hn::BitCast(halves, b), zero, rest);
  return hn::RearrangeToOddPlusEven(sum, rest);
#endif
}

// GCC's partial redundancy elimination keeps each sum in two types, and so pushes the tile out of the registers.
#if HWY_COMPILER_GCC_ACTUAL
#pragma GCC push_options
#pragma GCC optimize("no-tree-pre")
#endif
// out = left x panel. The rows of `panel` and `out` are kTileColumns long, and `out` has room for whole tiles.
template <std::size_t kVectors>
HWY_NOINLINE void multiply_pairs(const LeftFactor left, std::size_t rows, std::size_t depth, const Pair* panel,
                                 float* out) {
  for (std::size_t row = 0; row < rows; row += kTileRows, out += kTileRows * kTileColumns) {
    const TileRows left_rows = tile_rows(row, rows, [&](std::size_t r) { return left.values + r * left.row_step; });
    IntVector sums[kTileRows][kVectors];
    IMK_FOR_TILE(r, v, kVectors) sums[r][v] = hn::Zero(Ints());
    for (std::size_t k = 0; k < depth; ++k) {
      IMK_FOR_TILE(r, v, kVectors) {
        const Vector right = load(panel + k * kTileColumns + v * kLanes);
        sums[r][v] = hn::Add(sums[r][v], pair_products(splat(left_rows[r][k * left.depth_step]), right));
      }
    }
    IMK_FOR_TILE(r, v, kVectors) store(hn::ConvertTo(Floats(), sums[r][v]), out + r * kTileColumns + v * kLanes);
  }
}
#if HWY_COMPILER_GCC_ACTUAL
#pragma GCC pop_options
#endif

}  // namespace imk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

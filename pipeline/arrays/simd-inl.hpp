// Helpers for the SIMD loops. Highway includes this once for each instruction set, hence the unusual include guard.
#if defined(IMK_SIMD_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef IMK_SIMD_INL_HPP
#undef IMK_SIMD_INL_HPP
#else
#define IMK_SIMD_INL_HPP
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <type_traits>

#include "pipeline/arrays/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace imk::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, kMaxLanes>;
using Ints = hn::RebindToSigned<Floats>;
using Vector = hn::Vec<Floats>;
constexpr std::size_t kLanes = hn::MaxLanes(Floats());

HWY_INLINE Vector splat(float value) { return hn::Set(Floats(), value); }
HWY_INLINE Vector load(const float* from) { return hn::LoadU(Floats(), from); }
HWY_INLINE void store(Vector vector, float* to) { hn::StoreU(vector, Floats(), to); }
HWY_INLINE float sum_of(Vector vector) { return hn::GetLane(hn::SumOfLanes(Floats(), vector)); }
HWY_INLINE float max_of(Vector vector) { return hn::GetLane(hn::MaxOfLanes(Floats(), vector)); }
HWY_INLINE float min_of(Vector vector) { return hn::GetLane(hn::MinOfLanes(Floats(), vector)); }

HWY_INLINE Vector load_bytes(const std::int8_t* from) {
  return hn::ConvertTo(Floats(), hn::PromoteTo(Ints(), hn::LoadU(hn::Rebind<std::int8_t, Floats>(), from)));
}

// Bit i is set if lane i is.
HWY_INLINE unsigned bits_of(hn::Mask<Floats> mask) {
  std::array<std::uint8_t, 8> bytes{};
  hn::StoreMaskBits(Floats(), mask, bytes.data());
  return bytes[0] | (kLanes > 8 ? static_cast<unsigned>(bytes[1]) << 8U : 0);
}

// Adding 1.5 * 2^23 leaves the nearest whole number in a float's low bits.
constexpr float kRounder = 12582912;

// Computes 2^(gain * x) for x <= 0 and gain > 0, in half the work of a general exp. Results below 2^-126 are 0.
class ScaledExp2 {
 public:
  explicit ScaledExp2(float gain) : gain_(gain), lowest_(-127 / gain) {}

  // The relative error is at most 2e-7.
  HWY_INLINE Vector operator()(Vector x) const {
    const auto [f, whole_power] = split(x);
    Vector power = hn::MulAdd(f, splat(0.00132647461F), splat(0.0096715204F));
    power = hn::MulAdd(f, power, splat(0.0555073377F));
    power = hn::MulAdd(f, power, splat(0.24022242F));
    power = hn::MulAdd(f, power, splat(0.693146978F));
    return hn::Mul(hn::MulAdd(f, power, splat(1)), whole_power);
  }

  // Returns sum + 2^(gain * x). The relative error of 3e-6 suits a term that is not raised to a power afterwards.
  HWY_INLINE Vector add_roughly(Vector x, Vector sum) const {
    const auto [f, whole_power] = split(x);
    Vector power = hn::MulAdd(f, splat(0.00958287125F), splat(0.0559065012F));
    power = hn::MulAdd(f, power, splat(0.240240988F));
    power = hn::MulAdd(f, power, splat(0.693124185F));
    return hn::MulAdd(hn::MulAdd(f, power, splat(1)), whole_power, sum);
  }

 private:
  struct Parts {
    Vector fraction, whole_power;  // gain * x - n and 2^n, where n is the integer nearest to gain * x
  };

  HWY_INLINE Parts split(Vector x) const {
    const Vector magic = splat(kRounder + 127);  // with the exponent's bias
    const Vector clamped = hn::Max(x, splat(lowest_));
    const Vector rounded = hn::MulAdd(clamped, splat(gain_), magic);
    return {hn::MulAdd(clamped, splat(gain_), hn::Sub(magic, rounded)),
            hn::BitCast(Floats(), hn::ShiftLeft<23>(hn::BitCast(Ints(), rounded)))};
  }

  float gain_, lowest_;
};

// log2(x) for x > 0, with an error of at most 2e-6.
HWY_INLINE Vector log2_of(Vector x) {
  const auto bits = hn::BitCast(Ints(), x);
  const auto exponent = hn::ShiftRight<23>(hn::Sub(bits, hn::Set(Ints(), 0x3f3504f3)));  // the bits of sqrt(1/2)
  const Vector t = hn::Sub(hn::BitCast(Floats(), hn::Sub(bits, hn::ShiftLeft<23>(exponent))), splat(1));
  Vector series = hn::MulAdd(t, splat(-0.206594101F), splat(0.322159353F));
  series = hn::MulAdd(t, series, splat(-0.367490721F));
  series = hn::MulAdd(t, series, splat(0.479347618F));
  series = hn::MulAdd(t, series, splat(-0.721131809F));
  series = hn::MulAdd(t, series, splat(1.44271349F));
  return hn::MulAdd(t, series, hn::ConvertTo(Floats(), exponent));
}

// Transposes a square of kLanes vectors. Each round rotates the bits of an element's index by one place.
HWY_INLINE void transpose([[maybe_unused]] Vector* square) {
#if HWY_TARGET != HWY_SCALAR
  HWY_UNROLL(4)
  for (std::size_t round = 1; round < kLanes; round *= 2) {
    Vector shuffled[kLanes];
    HWY_UNROLL(8)
    for (std::size_t i = 0; i < kLanes / 2; ++i) {
      shuffled[i] = hn::ConcatEven(Floats(), square[2 * i + 1], square[2 * i]);
      shuffled[kLanes / 2 + i] = hn::ConcatOdd(Floats(), square[2 * i + 1], square[2 * i]);
    }
    HWY_UNROLL(16)
    for (std::size_t i = 0; i < kLanes; ++i) square[i] = shuffled[i];
  }
#endif
}

// A tile of a matrix product stays in registers: 18 of AVX-512's 32, or 12 of 16 elsewhere.
constexpr std::size_t kTileRows = 6;
constexpr std::size_t kTileVectors = kLanes == 16 ? 3 : 2;
constexpr std::size_t kTileColumns = kTileVectors * kLanes;
using TileRows = std::array<const float*, kTileRows>;

// Runs the statement that follows for each register of a tile, unrolled so that the tile stays out of memory.
#define IMK_FOR_TILE(row, vector, vectors)                                      \
  _Pragma("GCC unroll 8") for (std::size_t row = 0; (row) < kTileRows; ++(row)) \
      _Pragma("GCC unroll 4") for (std::size_t vector = 0; (vector) < (vectors); ++(vector))

template <std::size_t kVectors>
struct Tile {
  Vector at[kTileRows][kVectors];

  // at[r][column] += sum over k < depth of rows[r][first + k * step] * panel[k * stride + column]
  HWY_INLINE void add_products(const TileRows& rows, std::size_t first, std::size_t step, const float* panel,
                               std::size_t stride, std::size_t depth) {
    HWY_UNROLL(2)
    for (std::size_t k = 0; k < depth; ++k, first += step, panel += stride) {
      IMK_FOR_TILE(r, v, kVectors) at[r][v] = hn::MulAdd(splat(rows[r][first]), load(panel + v * kLanes), at[r][v]);
    }
  }
};

// Calls `body` with the number of vectors that `columns` need, at most a tile's, as a compile-time constant.
template <class Body>
HWY_INLINE void with_vectors_for(std::size_t columns, const Body& body) {
  if (columns <= kLanes) return body(std::integral_constant<std::size_t, 1>());
  if (columns <= 2 * kLanes) return body(std::integral_constant<std::size_t, 2>());
  body(std::integral_constant<std::size_t, kTileVectors>());
}

// The rows of the tile that starts at row `first` of `count`. Past the end, the last row repeats.
template <class RowAt>
HWY_INLINE TileRows tile_rows(std::size_t first, std::size_t count, const RowAt& row_at) {
  TileRows rows;
  for (std::size_t r = 0; r < kTileRows; ++r) rows[r] = row_at(std::min(first + r, count - 1));
  return rows;
}

}  // namespace imk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

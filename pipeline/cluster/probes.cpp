#include "pipeline/cluster/probes.hpp"

#include <cmath>
#include <limits>

#include "pipeline/arrays/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/cluster/probes.cpp"
#include <hwy/foreach_target.h>

#include "pipeline/arrays/pairs-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace imk::HWY_NAMESPACE {

// Each row is scaled to this length, so that its values fit 16 bits, and a dot product 32.
constexpr float kRoundedLength = 32000;

void round_rows(const Matrix& matrix, Range rows, Probes::Rounded& out) {
  const std::size_t d = matrix.columns, half = divide_up(d, 2);
  out.pairs.reshape(rows.size(), half);
  out.steps.resize(rows.size());
  out.squared_norms.resize(rows.size());
  for (std::size_t r = 0; r < rows.size(); ++r) {
    const float* values = matrix.at(rows.first + r);
    out.squared_norms[r] = squared_norm({values, d});
    out.steps[r] = std::sqrt(out.squared_norms[r]) / kRoundedLength;
    const float gain = out.steps[r] > 0 ? 1 / out.steps[r] : 0;
    Pair* pairs = out.pairs.at(r);
    for (std::size_t k = 0; k + half < d; ++k) pairs[k] = pair_of(gain * values[k], gain * values[k + half]);
    if (d % 2 == 1) pairs[half - 1] = pair_of(gain * values[half - 1], 0);
  }
}

void arrange_in_panels(Probes::Rounded& points) {
  const Matrix rows = std::move(points.pairs);
  points.pairs = Matrix(divide_up(rows.rows, kTileColumns) * rows.columns, kTileColumns);
  for (std::size_t r = 0; r < rows.rows; ++r) {
    float* column = points.pairs.at(r / kTileColumns * rows.columns) + r % kTileColumns;
    for (std::size_t k = 0; k < rows.columns; ++k) column[k * kTileColumns] = rows.at(r)[k];
  }
  points.steps.resize(round_up(rows.rows, kTileColumns));
}

// For each point v, the largest x.v - |x|^2 / 2 over the rows x of the set. Pads the result to whole panels.
std::vector<float> best_scores(const Probes::Rounded& points, const Probes::Rounded& set) {
  constexpr std::size_t kRowsAtOnce = 8 * kTileRows;  // whose products stay in the L1 cache
  thread_local Scratch product_scratch, panel_scratch;
  const std::size_t depth = set.pairs.columns;
  float* products = product_scratch.floats(kRowsAtOnce * kTileColumns);
  Pair* panel = panel_scratch.floats(depth * kTileColumns);  // aligned, unlike the points
  std::vector best(points.steps.size(), std::numeric_limits<float>::lowest());
  for (std::size_t first = 0; first < best.size(); first += kTileColumns) {
    std::copy_n(points.pairs.at(first / kTileColumns * depth), depth * kTileColumns, panel);
    for (std::size_t top = 0; top < set.pairs.rows; top += kRowsAtOnce) {
      const std::size_t rows = std::min(kRowsAtOnce, set.pairs.rows - top);
      multiply_pairs<kTileVectors>(as_stored(set.pairs.at(top), depth), rows, depth, panel, products);
      for (std::size_t at = 0; at < kTileColumns; at += kLanes) {
        const Vector steps = load(&points.steps[first + at]);
        Vector most = load(&best[first + at]);
        for (std::size_t r = 0; r < rows; ++r) {
          const Vector product = hn::Mul(load(products + r * kTileColumns + at), steps);
          most = hn::Max(most, hn::MulAdd(product, splat(set.steps[top + r]), splat(-set.squared_norms[top + r] / 2)));
        }
        store(most, &best[first + at]);
      }
    }
  }
  return best;
}

}  // namespace imk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace imk {

HWY_EXPORT(round_rows);
HWY_EXPORT(arrange_in_panels);
HWY_EXPORT(best_scores);

Probes::Probes(const Matrix& points) : count_(points.rows) {
  HWY_DYNAMIC_DISPATCH(round_rows)(points, {0, points.rows}, points_);
  HWY_DYNAMIC_DISPATCH(arrange_in_panels)(points_);
}

Matrix Probes::distances_to(const Matrix& set) const {
  Matrix distances(count_, 1);
  const std::vector<Range> pieces = runs_of(count_ > 0 ? set.rows : 0, kRowsOfPiece);
  std::vector<std::vector<float>> scores(pieces.size());
  with_idle_threads(pieces.size(), [&](std::size_t piece) {
    thread_local Rounded rounded;
    HWY_DYNAMIC_DISPATCH(round_rows)(set, pieces[piece], rounded);
    scores[piece] = HWY_DYNAMIC_DISPATCH(best_scores)(points_, rounded);
  });
  for (std::size_t p = 0; p < count_ && !pieces.empty(); ++p) {
    float best = scores[0][p];
    for (const std::vector<float>& of_piece : scores) best = std::max(best, of_piece[p]);
    distances.values[p] = std::max(0.0F, points_.squared_norms[p] - 2 * best);
  }
  return distances;
}

}  // namespace imk
#endif

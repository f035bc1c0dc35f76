#include "pipeline/kernels/selection.hpp"

#include <bit>
#include <cmath>
#include <limits>

#include "pipeline/arrays/check.hpp"
#include "pipeline/arrays/multiply.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/kernels/gram.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/kernels/selection.cpp"
#include <hwy/foreach_target.h>

#include "pipeline/arrays/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace imk::HWY_NAMESPACE {
namespace {

// The score of descriptor x for center v is x.v - |x|^2 / 2, which rises as x nears v. Each descriptor has a row of
// kTileColumns scores, so a SIMD lane works for one center.
constexpr float kWorst = std::numeric_limits<float>::lowest();
// The threshold is the k-th best of the maxima of groups of descriptors. It is quick, and a few more than k pass it.
constexpr std::size_t kGroupsPerNeighbor = 8;

// In each lane, a score that at least k descriptors reach.
Vector threshold_of(const float* scores, std::size_t count, std::size_t k) {
  thread_local Scratch scratch;
  float* best = scratch.floats(k * kLanes);  // the k best group scores, descending
  std::fill_n(best, k * kLanes, kWorst);
  const std::size_t groups = std::min(count, k == 1 ? 1 : k * kGroupsPerNeighbor);
  for (std::size_t group = 0; group < groups; ++group) {
    Vector score = splat(kWorst);
    for (std::size_t i = group; i < count; i += groups) score = hn::Max(score, load(scores + i * kTileColumns));
    for (std::size_t place = 0; place < k; ++place) {
      const Vector held = load(best + place * kLanes);
      store(hn::Max(held, score), best + place * kLanes);
      score = hn::Min(held, score);
    }
  }
  return load(best + (k - 1) * kLanes);
}

// Writes the k best rows for each of the first `lanes` columns of `scores`.
void best_rows(const float* scores, std::size_t count, std::size_t k, std::size_t lanes, std::uint32_t* out) {
  struct Hit {
    std::uint32_t row, lanes;
  };
  thread_local std::vector<Hit> hit_storage;
  thread_local std::vector<std::uint32_t> list_storage;
  hit_storage.resize(std::max(hit_storage.size(), count * kLanes + 1));
  list_storage.resize(std::max(list_storage.size(), count * kLanes));
  Hit* hits = hit_storage.data();
  std::uint32_t* lists = list_storage.data();

  const Vector threshold = threshold_of(scores, count, k);
  std::size_t hit_count = 0;
  for (std::uint32_t i = 0; i < count; ++i) {
    hits[hit_count] = {i, bits_of(hn::Ge(load(scores + i * kTileColumns), threshold)) & ((1U << lanes) - 1)};
    hit_count += hits[hit_count].lanes != 0 ? 1 : 0;
  }
  // A row that passed in several lanes queues again for the rest, which spares an unpredictable inner loop.
  std::array<std::size_t, kLanes> sizes{};
  for (std::size_t h = 0; h < hit_count; ++h) {
    const Hit hit = hits[h];
    const auto lane = static_cast<std::size_t>(std::countr_zero(hit.lanes));
    lists[sizes[lane]++ * kLanes + lane] = hit.row;
    hits[hit_count] = {hit.row, hit.lanes & (hit.lanes - 1)};
    hit_count += hits[hit_count].lanes != 0 ? 1 : 0;
  }
  for (std::size_t lane = 0; lane < lanes; ++lane, out += k) {
    const auto worse = [&](std::uint32_t a, std::uint32_t b) {
      const float first = scores[a * kTileColumns + lane], second = scores[b * kTileColumns + lane];
      return first < second || (first == second && a > b);
    };
    for (std::size_t i = 0; i < k; ++i) out[i] = lists[i * kLanes + lane];
    for (std::size_t extra = k; extra < sizes[lane]; ++extra) {
      std::uint32_t* worst = std::min_element(out, out + k, worse);
      if (worse(*worst, lists[extra * kLanes + lane])) *worst = lists[extra * kLanes + lane];
    }
  }
}

}  // namespace

void nearest_rows(const Matrix& set, const Matrix& transposed, std::size_t centers, std::size_t k, std::uint32_t* out) {
  thread_local Scratch encoding_scratch, score_scratch;
  const std::size_t width = set.columns + 1;
  float* encoding = encoding_scratch.floats(set.rows * width);
  float* scores = score_scratch.floats(set.rows * kTileColumns);
  write_encoding(set, {encoding, set.rows * width});
  for (std::size_t first = 0; first < centers; first += kTileColumns) {
    const std::size_t columns = std::min(kTileColumns, centers - first);
    multiply({.rows = set.rows,
              .depth = width,
              .columns = round_up(columns, kLanes),
              .left = as_stored(encoding, width),
              .right = {transposed.at(0) + first, transposed.columns},
              .out = {scores, kTileColumns}});
    for (std::size_t c = 0; c < columns; c += kLanes) {
      best_rows(scores + c, set.rows, k, std::min(kLanes, columns - c), out + (first + c) * k);
    }
  }
}

void average_rows(const Matrix& set, const std::uint32_t* rows, std::size_t k, Matrix& means) {
  const std::size_t d = set.columns;
  const float weight = 1 / static_cast<float>(k);
  for (std::size_t center = 0; center < means.rows; ++center, rows += k) {
    float* mean = means.at(center);
    // The last vector overlaps the one before it, rather than run past the row.
    for (std::size_t next = 0; d >= kLanes && next < d; next += kLanes) {
      const std::size_t at = std::min(next, d - kLanes);
      Vector sum = splat(0);
      for (std::size_t i = 0; i < k; ++i) sum = hn::Add(sum, load(set.at(rows[i]) + at));
      store(hn::Mul(sum, splat(weight)), mean + at);
    }
    for (std::size_t at = 0; d < kLanes && at < d; ++at) {
      float sum = 0;
      for (std::size_t i = 0; i < k; ++i) sum += set.at(rows[i])[at];
      mean[at] = sum * weight;
    }
  }
}

// Several sums keep the additions from waiting for each other.
void project_rows(const Matrix& selections, const CenterAxes& axes, Matrix& out) {
  constexpr std::size_t kSums = 4;
  const std::size_t d = selections.columns, width = axes.count;
  for (std::size_t center = 0; center < selections.rows; ++center) {
    const float* selection = selections.at(center);
    const std::int8_t* own_axes = &axes.steps[center * d * width];
    // The last vector overlaps the one before it, rather than run past the row.
    for (std::size_t next = 0; width >= kLanes && next < width; next += kLanes) {
      const std::size_t at = std::min(next, width - kLanes);
      const auto add_term = [&](std::size_t k, Vector sum) HWY_ATTR {
        return hn::MulAdd(splat(selection[k]), load_bytes(own_axes + k * width + at), sum);
      };
      Vector sums[kSums] = {splat(0), splat(0), splat(0), splat(0)};
      std::size_t k = 0;
      for (; k + kSums <= d; k += kSums) {
        for (std::size_t s = 0; s < kSums; ++s) sums[s] = add_term(k + s, sums[s]);
      }
      for (; k < d; ++k) sums[0] = add_term(k, sums[0]);
      const Vector sum = hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]));
      store(hn::Mul(sum, splat(CenterAxes::kStep)), out.at(center) + at);
    }
    for (std::size_t at = 0; width < kLanes && at < width; ++at) {
      float sum = 0;
      for (std::size_t k = 0; k < d; ++k) sum += selection[k] * static_cast<float>(own_axes[k * width + at]);
      out.at(center)[at] = sum * CenterAxes::kStep;
    }
  }
}

}  // namespace imk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace imk {

HWY_EXPORT(nearest_rows);
HWY_EXPORT(average_rows);
HWY_EXPORT(project_rows);

Selector::Selector(const Matrix& centers, std::size_t neighbors)
    : centers_(centers.rows),
      neighbors_(neighbors),
      transposed_(centers.columns + 1, round_up(centers.rows, kMaxLanes)) {
  for (std::size_t c = 0; c < centers.rows; ++c) {
    for (std::size_t k = 0; k < centers.columns; ++k) transposed_.at(k)[c] = centers.at(c)[k];
    transposed_.at(centers.columns)[c] = 1;
  }
}

void Selector::nearest_directly(const Matrix& set, std::vector<std::uint32_t>& rows) const {
  const std::size_t k = std::min(neighbors_, set.rows);
  rows.resize(centers_ * k);
  HWY_DYNAMIC_DISPATCH(nearest_rows)(set, transposed_, centers_, k, rows.data());
}

// A large set is cut into pieces. The nearest descriptors of each piece, at most a quarter of it, are searched again.
void Selector::nearest(const Matrix& set, std::vector<std::uint32_t>& rows) const {
  constexpr std::size_t kShrinking = 4;
  IMK_CHECK(centers_ == 0 || (set.rows > 0 && set.columns + 1 == transposed_.rows));
  const std::vector<Range> pieces = runs_of(set.rows, std::max(kRowsOfPiece, kShrinking * centers_ * neighbors_));
  if (pieces.size() < 2 || centers_ == 0) return nearest_directly(set, rows);
  std::vector<std::vector<std::uint32_t>> of_pieces(pieces.size());
  with_idle_threads(pieces.size(),
                    [&](std::size_t p) { nearest_directly(rows_of(set, indices_in(pieces[p])), of_pieces[p]); });
  Indices finalists;
  for (std::size_t p = 0; p < pieces.size(); ++p) {
    for (const std::uint32_t row : sorted_set(of_pieces[p])) finalists.push_back(pieces[p].first + row);
  }
  nearest(rows_of(set, finalists), rows);
  for (std::uint32_t& row : rows) row = static_cast<std::uint32_t>(finalists[row]);
}

void Selector::select(const Matrix& set, Matrix& selections) const {
  thread_local std::vector<std::uint32_t> rows;
  nearest(set, rows);
  selections.reshape(centers_, set.columns);
  HWY_DYNAMIC_DISPATCH(average_rows)(set, rows.data(), rows.size() / centers_, selections);
}

void CenterAxes::append(const Matrix& axes) {
  count = axes.columns;
  for (const float value : axes.values) steps.push_back(static_cast<std::int8_t>(std::lrint(value / kStep)));
}

void CenterAxes::project(const Matrix& selections, Matrix& out) const {
  IMK_CHECK(steps.size() == selections.values.size() * count);
  out.reshape(selections.rows, count);
  HWY_DYNAMIC_DISPATCH(project_rows)(selections, *this, out);
}

}  // namespace imk
#endif

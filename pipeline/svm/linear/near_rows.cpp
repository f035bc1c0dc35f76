#include "pipeline/svm/linear/near_rows.hpp"

#include <atomic>
#include <cmath>
#include <mutex>

#include "pipeline/arrays/multiply.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/random.hpp"
#include "pipeline/arrays/reshaping.hpp"

namespace imk {
namespace {

constexpr double kLargestSum = 0x1p62;
constexpr float kLargestTerm = 1024;
constexpr double kLargestByte = 127;
// A class starts with about kLeastFirstNegatives negative rows, plus kFirstNegativesPerPositive for each positive row.
constexpr double kFirstNegativesPerPositive = 10, kLeastFirstNegatives = 1000;
// Later it keeps about kMoreNear + kNearPerInside * (rows inside its margin) rows, within kBands bands of slack.
constexpr double kNearPerInside = 2, kMoreNear = 200;
constexpr int kBands = 128;
constexpr float kBandWidth = 1.0F / 256;

// 0 inside the margin, and at most kBands.
int band_of(float slack) { return static_cast<int>(std::clamp<float>(1 - slack / kBandWidth, 0, kBands)); }

void add_atomically(std::int64_t& total, std::int64_t part) { std::atomic_ref(total).fetch_add(part); }

}  // namespace

Matrix linear_outputs(const RoundedRows& rows, const Indices& some, const Matrix& weights) {
  constexpr std::size_t kRows = 96, kColumns = 8 * kSegment;  // a tile of this size stays in the cache as floats
  const Matrix by_column = transpose_of(weights);
  Matrix outputs(some.size(), weights.rows);
  const auto runs = runs_of(some.size(), kRows);
  parallel_for(runs.size(), [&](std::size_t run) {
    const auto [first, last] = runs[run];
    Matrix restored(last - first, kColumns);
    for (const Range columns : runs_of(rows.columns(), kColumns)) {
      for (std::size_t r = 0; r < restored.rows; ++r) rows.restore(some[first + r], columns, restored.at(r));
      multiply({.rows = restored.rows,
                .depth = columns.size(),
                .columns = weights.rows,
                .left = as_stored(restored.at(0), kColumns),
                .right = {by_column.at(columns.first), weights.rows},
                .out = {outputs.at(first), weights.rows},
                .accumulate = true});
    }
  });
  return outputs;
}

NearRows::NearRows(const LinearData& data, const Indices& classes, const Matrix& weights)
    : data_(data),
      runs_(runs_of(data.trained.size(), RoundedRows::kMostAddedRows)),
      near_(classes.size(), std::vector<std::vector<Near>>(runs_.size())),
      term_units_(kLargestSum / kLargestTerm / static_cast<double>(data.labels.size())),
      has_all_inside_(squared_norm(weights.values) > 0) {
  if (has_all_inside_) {
    take_nearest_rows(classes, weights);
  } else {
    take_first_rows(classes);
  }
  measure_losses();
}

void NearRows::for_each(const Indices& open, const std::function<void(std::size_t, std::vector<Near>&)>& visit) const {
  parallel_for(runs_.size() * open.size(), [&](std::size_t task) {
    const std::size_t i = task % open.size();
    visit(i, near_[open[i]][task / open.size()]);
  });
}

void NearRows::take_first_rows(const Indices& classes) {
  std::vector<std::int64_t> sizes(classes.size());
  for (const std::size_t row : data_.trained) {
    for (std::size_t c = 0; c < classes.size(); ++c)
      sizes[c] += data_.labels.has(data_.numbers[row], classes[c]) ? 1 : 0;
  }
  data_.sum_over_ranks(sizes);
  const auto all_rows = static_cast<double>(data_.labels.size());
  parallel_for(classes.size(), [&](std::size_t c) {
    const double negatives = kLeastFirstNegatives + kFirstNegativesPerPositive * static_cast<double>(sizes[c]);
    for (std::size_t i = 0; i < data_.trained.size(); ++i) {
      const std::size_t row = data_.trained[i], number = data_.numbers[row];
      const bool positive = data_.labels.has(number, classes[c]);
      if (!positive && Random(classes[c], number).uniform(0, all_rows) > negatives) continue;
      near_[c][i / RoundedRows::kMostAddedRows].push_back({static_cast<std::uint32_t>(row), positive, 1});
    }
  });
}

void NearRows::take_nearest_rows(const Indices& classes, const Matrix& weights) {
  const Matrix outputs = linear_outputs(data_.rows, data_.trained, weights);
  const auto seen = [&](std::size_t i, std::size_t c) {
    const std::size_t row = data_.trained[i];
    const bool positive = data_.labels.has(data_.numbers[row], classes[c]);
    return Near{static_cast<std::uint32_t>(row), positive, positive ? 1 - outputs.at(i)[c] : 1 + outputs.at(i)[c]};
  };
  std::vector<std::int64_t> counts(classes.size() * (kBands + 1));
  const auto counts_of = [&](std::size_t c) { return std::span(counts).subspan(c * (kBands + 1), kBands + 1); };
  parallel_for(classes.size(), [&](std::size_t c) {
    for (std::size_t i = 0; i < outputs.rows; ++i) ++counts_of(c)[band_of(seen(i, c).slack)];
  });
  data_.sum_over_ranks(counts);

  parallel_for(classes.size(), [&](std::size_t c) {
    double wanted = kMoreNear + kNearPerInside * static_cast<double>(counts_of(c)[0]);
    int bands = 0;
    while (wanted > 0 && bands < kBands) wanted -= static_cast<double>(counts_of(c)[bands++]);
    for (std::size_t i = 0; i < outputs.rows; ++i) {
      const Near row = seen(i, c);
      if (band_of(row.slack) < bands) near_[c][i / RoundedRows::kMostAddedRows].push_back(row);
    }
  });
}

void NearRows::measure_losses() {
  std::vector<std::int64_t> sums(near_.size());
  for_each(first_indices(near_.size()), [&](std::size_t c, const std::vector<Near>& rows) {
    std::int64_t sum = 0;
    for (const Near& near : rows) {
      const float slope = std::clamp(near.slack, 0.0F, kLargestSlack);
      sum += static_cast<std::int64_t>(term_units_ * std::min(kLargestTerm, slope * (near.slack - slope / 2)));
    }
    add_atomically(sums[c], sum);
  });
  data_.sum_over_ranks(sums);
  for (const std::int64_t sum : sums) losses_.push_back(static_cast<double>(sum) / term_units_);
}

Matrix NearRows::loss_gradients(const Indices& open) const {
  const double largest_factor =
      std::min(RoundedRows::kLargestFactor, kLargestSum / kLargestByte / static_cast<double>(data_.labels.size()));
  const double units = largest_factor / (kLargestSlack * data_.largest_step);
  Matrix gradients(open.size(), data_.rows.columns());
  std::vector<std::int64_t> sums(gradients.values.size());
  std::vector<std::mutex> mutexes(open.size());
  for_each(open, [&](std::size_t i, const std::vector<Near>& rows) {
    std::vector<WeightedRow> inside;
    for (const Near& near : rows) {
      const float sign = near.positive ? 1.0F : -1.0F;
      if (near.slack > 0) inside.push_back({near.row, -sign * std::min(near.slack, kLargestSlack)});
    }
    if (inside.empty()) return;
    std::vector<double> part(gradients.columns);
    data_.rows.add_rows(inside, units, part);
    const std::lock_guard lock(mutexes[i]);
    for (std::size_t k = 0; k < part.size(); ++k) sums[i * part.size() + k] += static_cast<std::int64_t>(part[k]);
  });
  data_.sum_over_ranks(sums);
  const double unit = 1 / units;
  for (std::size_t k = 0; k < sums.size(); ++k)
    gradients.values[k] = static_cast<float>(unit * static_cast<double>(sums[k]));
  return gradients;
}

std::vector<std::array<double, NearRows::kMultiples.size()>> NearRows::slopes_along(const Indices& open,
                                                                                    const Matrix& steps) {
  constexpr std::size_t kPoints = kMultiples.size();
  std::vector<std::int64_t> sums(open.size() * kPoints);
  for_each(open, [&](std::size_t i, std::vector<Near>& rows) {
    std::array<std::int64_t, kPoints> partial_sums{};
    for (Near& near : rows) {
      near.gain = (near.positive ? 1.0F : -1.0F) * data_.rows.dot(near.row, steps.row(i));
      const double units =
          -term_units_ * std::clamp(near.gain, -kLargestTerm / kLargestSlack, kLargestTerm / kLargestSlack);
      for (std::size_t p = 0; p < kPoints; ++p) {
        const float slack = std::min(std::max(near.slack - kMultiples[p] * near.gain, 0.0F), kLargestSlack);
        partial_sums[p] += static_cast<std::int64_t>(units * slack);
      }
    }
    for (std::size_t p = 0; p < kPoints; ++p) add_atomically(sums[i * kPoints + p], partial_sums[p]);
  });
  data_.sum_over_ranks(sums);
  std::vector<std::array<double, kPoints>> slopes(open.size());
  for (std::size_t k = 0; k < sums.size(); ++k)
    slopes[k / kPoints][k % kPoints] = static_cast<double>(sums[k]) / term_units_;
  return slopes;
}

void NearRows::move(const Indices& open, const std::vector<float>& multiples) {
  for_each(open, [&](std::size_t i, std::vector<Near>& rows) {
    for (Near& near : rows) near.slack -= multiples[i] * near.gain;
  });
}

}  // namespace imk

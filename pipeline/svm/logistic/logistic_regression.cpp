#include "pipeline/svm/logistic/logistic_regression.hpp"

#include <cmath>

#include "pipeline/arrays/multiply.hpp"
#include "pipeline/arrays/simd.hpp"
#include "pipeline/arrays/standardize.hpp"
#include "pipeline/svm/logistic/lbfgs.hpp"
#include "pipeline/svm/logistic/logistic.hpp"
#include "pipeline/svm/logistic/softmax.hpp"

namespace imk {
namespace {

constexpr double kTolerance = 1e-3;
constexpr double kLeastVariance = 1e-10;  // a column with less variance is constant, but for rounding
constexpr float kFarthest = 1e4;          // in standard deviations; the clamp keeps an outlying held-out row finite

// Replaces each logit by the loss's derivative by that logit, and returns the sum of the losses.
double to_residuals(Matrix& logits, std::size_t classes, const Targets& labels) {
  double loss = 0;
  if (labels.exclusive()) {
    for (std::size_t r = 0; r < logits.rows; ++r) loss -= logits.at(r)[labels.of(r)[0]];
    for (const float normalizer : softmax_of_rows(logits, classes)) loss += normalizer;
  } else {
    for (std::size_t r = 0; r < logits.rows; ++r) {
      for (const int label : labels.of(r)) loss -= logits.at(r)[label];
      for (float& logit : logits.row(r).first(classes)) {
        loss += std::max(logit, 0.0F) + std::log1p(std::exp(-std::abs(logit)));
        logit = static_cast<float>(logistic(logit));
      }
    }
  }
  for (std::size_t r = 0; r < logits.rows; ++r) {
    for (const int label : labels.of(r)) logits.at(r)[label] -= 1;
  }
  return loss;
}

}  // namespace

LogisticRegression::LogisticRegression(const Matrix& features, const LabelledChunks& training, std::size_t classes,
                                       Reduction sum_over_ranks, std::function<void()> between_chunks)
    : weights(features.columns + 1, classes),
      features_(features),
      sum_over_ranks_(std::move(sum_over_ranks)),
      between_chunks_(std::move(between_chunks)),
      means_(features.columns) {
  const std::size_t columns = features.columns;
  const auto mean_of = [&](const auto& term) {
    const auto add_chunk = [&](std::size_t chunk, ExactSums& sums) {
      std::vector<double> chunk_sums(columns);
      for (const std::size_t row : training[chunk].rows) {
        for (std::size_t k = 0; k < columns; ++k) chunk_sums[k] += term(features.at(row)[k] - means_[k]);
      }
      for (std::size_t k = 0; k < columns; ++k) sums.add(k, chunk_sums[k]);
      sums.add(columns, static_cast<double>(training[chunk].rows.size()));
    };
    std::vector<double> means = ExactSums::over_chunks(columns + 1, training.size(), sum_over_ranks_, add_chunk);
    for (double& sum : means) sum /= means.back();
    means.pop_back();
    return means;
  };
  std::ranges::copy(mean_of(std::identity()), means_.begin());
  for (const double variance : mean_of([](double offset) { return offset * offset; })) {
    scales_.push_back(variance < kLeastVariance ? 0 : static_cast<float>(1 / std::sqrt(variance)));
  }
}

const Matrix& LogisticRegression::standardized(const Indices& rows) const {
  thread_local Matrix buffer;
  buffer.reshape(rows.size(), weights.rows);
  for (std::size_t r = 0; r < rows.size(); ++r) {
    standardize(features_.at(rows[r]), means_, scales_.data(), kFarthest, buffer.at(r));
    buffer.row(r).back() = 1;
  }
  return buffer;
}

Matrix LogisticRegression::logits(const Indices& rows) const {
  Matrix values;
  multiply(standardized(rows), weights, values);
  return values;
}

std::vector<double> LogisticRegression::sums_over(const LabelledChunks& chunks, bool with_gradient) const {
  const std::size_t classes = weights.columns, gradient_size = with_gradient ? weights.values.size() : 0;
  return ExactSums::over_chunks(gradient_size + 1, chunks.size(), sum_over_ranks_, [&](std::size_t c, ExactSums& sums) {
    const FlushDenormals flush;
    thread_local Matrix values, gradient;
    const Matrix& rows = standardized(chunks[c].rows);
    values.reshape(rows.rows, round_up(classes, kMaxLanes));
    multiply({.rows = rows.rows,
              .depth = rows.columns,
              .columns = classes,
              .left = as_stored(rows.at(0), rows.columns),
              .right = {weights.at(0), classes},
              .out = {values.at(0), values.columns}});
    sums.add(gradient_size, to_residuals(values, classes, chunks[c].labels));
    between_chunks_();
    if (!with_gradient) return;
    gradient.reshape(weights.rows, classes);
    multiply({.rows = rows.columns,
              .depth = rows.rows,
              .columns = classes,
              .left = transposed(rows.at(0), rows.columns),
              .right = {values.at(0), values.columns},
              .out = {gradient.at(0), classes}});
    sums.add(0, gradient.values);
  });
}

double LogisticRegression::loss(const LabelledChunks& chunks) const {
  return sums_over(chunks, /*with_gradient=*/false)[0];
}

void LogisticRegression::fit(const LabelledChunks& chunks, double cost, std::size_t most_steps) {
  const std::size_t penalized = weights.values.size() - weights.columns;
  Lbfgs search({weights.values.begin(), weights.values.end()}, kTolerance);
  for (std::size_t step = 0; step < most_steps && !search.done(); ++step) {
    std::ranges::copy(search.point(), weights.values.begin());
    std::vector<double> gradient = sums_over(chunks, /*with_gradient=*/true);
    double value = gradient.back();
    gradient.pop_back();
    for (std::size_t k = 0; k < penalized; ++k) {
      const double weight = weights.values[k];
      value += weight * weight / (2 * cost);
      gradient[k] += weight / cost;
    }
    search.step(value, gradient);
  }
  std::ranges::copy(search.best(), weights.values.begin());
}

double logistic_regression_bytes(double columns, double classes, double threads) {
  constexpr double kSearchBytes = 30 * sizeof(double), kThreadBytes = 2 * sizeof(std::int64_t) + sizeof(float);
  return (columns + 1) * classes * (kSearchBytes + threads * kThreadBytes) +
         threads * kChunkRows * sizeof(float) * (columns + classes);
}

}  // namespace imk

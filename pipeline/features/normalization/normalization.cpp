#include "pipeline/features/normalization/normalization.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pipeline/arrays/check.hpp"
#include "pipeline/arrays/eigenvalues.hpp"
#include "pipeline/arrays/standardize.hpp"

namespace imk {
namespace {

// Relative to the largest value squared, a variance below this is rounding noise.
constexpr double kNoVariance = 1e-13;

// Normalized values are clamped to this, so that an outlier in a new image keeps its squares exact enough.
constexpr float kFarthest = 100;

// Moments of the descriptors over all ranks. Values are divided by unit(), the power of 2 that brings the largest near
// 1, to suit the fixed-point sums. The constructor, variances() and covariance() are collective.
class Moments {
 public:
  Moments(const Matrix& local, const Reduction& sum_over_ranks)
      : local_(local), sum_over_ranks_(sum_over_ranks), d_(local.columns - 2), mean_(d_) {
    float largest = 1e-30F;
    for (std::size_t r = 0; r < local.rows; ++r) {
      for (std::size_t k = 0; k < d_; ++k) largest = std::max(largest, std::abs(local.at(r)[k]));
    }
    constexpr int kBias = 128;
    // One sum gives both the largest exponent, from a histogram of the ranks' exponents, and the row count.
    std::vector<std::int64_t> tally(2 * kBias + 1);
    tally[static_cast<std::size_t>(std::ilogb(largest)) + kBias] = 1;
    tally.back() = static_cast<std::int64_t>(local.rows);
    sum_over_ranks(tally);
    count_ = static_cast<double>(tally.back());
    for (int bin = 0; bin < 2 * kBias; ++bin) {
      if (tally[static_cast<std::size_t>(bin)] > 0) unit_ = std::ldexp(1.0, bin - kBias);
    }
    mean_ = column_means([](double value) { return value; });
  }

  [[nodiscard]] double unit() const { return unit_; }
  [[nodiscard]] const std::vector<double>& mean() const { return mean_; }
  [[nodiscard]] std::vector<float> unscaled_mean() const {
    std::vector<float> unscaled(d_);
    for (std::size_t k = 0; k < d_; ++k) unscaled[k] = static_cast<float>(mean_[k] * unit_);
    return unscaled;
  }
  [[nodiscard]] std::vector<double> variances() const {
    return column_means([](double value) { return value * value; });
  }
  [[nodiscard]] std::vector<double> covariance() const {
    return average(d_ * d_, [](const Matrix& rows, ExactSums& total) { total.add(0, scatter_of(rows).values); });
  }

 private:
  // Averages `count` sums over the rows of all ranks. `add` receives each chunk divided by `unit_`, less `mean_`, which
  // is 0 while the mean itself is computed.
  [[nodiscard]] std::vector<double> average(std::size_t count,
                                            const std::function<void(const Matrix&, ExactSums&)>& add) const {
    const auto add_chunk = [&](std::size_t chunk, ExactSums& total) {
      Matrix rows(std::min(kChunkRows, local_.rows - chunk * kChunkRows), d_);
      for (std::size_t r = 0; r < rows.rows; ++r) {
        const float* raw = local_.at(chunk * kChunkRows + r);
        for (std::size_t k = 0; k < d_; ++k) rows.at(r)[k] = static_cast<float>(raw[k] * (1 / unit_) - mean_[k]);
      }
      add(rows, total);
    };
    auto sums = ExactSums::over_chunks(count, divide_up(local_.rows, kChunkRows), sum_over_ranks_, add_chunk);
    for (double& sum : sums) sum /= count_;
    return sums;
  }

  template <class Function>
  [[nodiscard]] std::vector<double> column_means(const Function& function) const {
    return average(d_, [&](const Matrix& rows, ExactSums& total) {
      std::vector<double> sums(d_);
      for (std::size_t r = 0; r < rows.rows; ++r) {
        for (std::size_t k = 0; k < d_; ++k) sums[k] += function(rows.at(r)[k]);
      }
      for (std::size_t k = 0; k < d_; ++k) total.add(k, sums[k]);
    });
  }

  const Matrix& local_;
  const Reduction& sum_over_ranks_;
  std::size_t d_;
  std::vector<double> mean_;
  double unit_ = 1, count_ = 0;
};

float inverse_deviation(double variance, double unit) {
  return variance > kNoVariance ? static_cast<float>(1 / (std::sqrt(variance) * unit)) : 0;
}

Matrix factors_of(const Moments& moments, Scaling scaling) {
  const auto variances = moments.variances();
  const double total = std::accumulate(variances.begin(), variances.end(), 0.0);
  const auto varying = std::count_if(variances.begin(), variances.end(), [](double v) { return v > kNoVariance; });
  Matrix factors(1, variances.size());
  for (std::size_t k = 0; k < variances.size(); ++k) {
    const double per_dimension = variances[k] > kNoVariance ? variances[k] * static_cast<double>(varying) : 0;
    factors.values[k] = inverse_deviation(scaling == Scaling::kWhole ? total : per_dimension, moments.unit());
  }
  return factors;
}

Matrix principal_axes(const Moments& moments, std::size_t components) {
  const std::size_t d = moments.mean().size();
  Matrix axes(d, std::min(components, d));
  const Eigenpairs pairs = leading_eigenpairs(moments.covariance(), d, axes.columns);
  const double kept = std::accumulate(pairs.values.data(), pairs.values.data() + axes.columns, 0.0);
  for (std::size_t k = 0; k < d; ++k) {
    for (std::size_t c = 0; c < axes.columns; ++c) {
      axes.at(k)[c] = pairs.vectors.at(c)[k] * inverse_deviation(kept, moments.unit());
    }
  }
  return axes;
}

}  // namespace

void Normalization::apply(const Matrix& raw, Matrix& out) const {
  IMK_CHECK(raw.columns == mean.size() + 2);
  out.reshape(raw.rows, dimension());
  if (raw.rows > 0) apply(raw.rows, {raw.at(0), raw.columns}, {raw.at(0) + mean.size(), raw.columns}, out.at(0));
}

void Normalization::apply(std::size_t rows, Strided<const float> descriptors, Strided<const float> positions,
                          float* out) const {
  const std::size_t d = mean.size(), width = projection.columns, stride = dimension();
  const bool projects = projection.rows > 1;
  std::vector<float> shift(projects ? width : 0);
  if (projects) {
    const auto project = [&](std::size_t count, LeftFactor from, Strided<float> to) {
      multiply(
          {.rows = count, .depth = d, .columns = width, .left = from, .right = {projection.at(0), width}, .out = to});
    };
    project(1, as_stored(mean.data(), d), {shift.data(), width});
    project(rows, as_stored(descriptors.values, descriptors.stride), {out, stride});
  }
  for (std::size_t r = 0; r < rows; ++r, out += stride) {
    if (projects) {
      for (std::size_t k = 0; k < width; ++k) out[k] = std::min(kFarthest, std::max(-kFarthest, out[k] - shift[k]));
    } else {
      standardize(descriptors.values + r * descriptors.stride, mean, projection.at(0), kFarthest, out);
    }
    if (position_weight > 0) {
      const float* position = positions.values + r * positions.stride;
      out[width] = position_weight * position[0];
      out[width + 1] = position_weight * position[1];
    }
  }
}

Normalization fit_normalization(const Matrix& local, Scaling scaling, std::size_t components, double position_weight,
                                const Reduction& sum_over_ranks) {
  const Moments moments(local, sum_over_ranks);
  return {moments.unscaled_mean(),
          scaling == Scaling::kPca ? principal_axes(moments, components) : factors_of(moments, scaling),
          static_cast<float>(position_weight)};
}

MeanAndCovariance mean_and_covariance(const Matrix& local, const Reduction& sum_over_ranks) {
  const Moments moments(local, sum_over_ranks);
  MeanAndCovariance result{moments.unscaled_mean(), moments.covariance()};
  for (double& value : result.covariance) value *= moments.unit() * moments.unit();
  return result;
}

std::vector<float> whitening_gains(const Matrix& local, const Normalization& normalization, double strength,
                                   const Reduction& sum_over_ranks) {
  constexpr double kFloor = 0.01;  // of the mean variance, added to each, so that rounding noise is not blown up
  if (strength == 0) return {};
  Matrix rows;
  Normalization{normalization.mean, normalization.projection, /*position_weight=*/1}.apply(local, rows);
  const std::vector<double> variances = Moments(rows, sum_over_ranks).variances();
  const double total = std::accumulate(variances.begin(), variances.end(), 0.0);
  if (total <= kNoVariance) return {};

  std::vector<float> gains(normalization.dimension(), 1);
  double gained = 0;
  for (std::size_t k = 0; k < variances.size(); ++k) {
    const double relative = variances[k] * static_cast<double>(variances.size()) / total;
    gains[k] = static_cast<float>(std::pow(relative + kFloor, -strength / 2));
    gained += variances[k] * gains[k] * gains[k];
  }
  for (std::size_t k = 0; k < variances.size(); ++k) gains[k] *= static_cast<float>(std::sqrt(total / gained));
  return gains;
}

double covariance_bytes(double dimension, double threads) {
  constexpr double kExactSum = 2 * sizeof(std::int64_t);
  // For each entry, every thread has an exact sum and a float product, and the rank has the total.
  return (threads * (kExactSum + sizeof(float)) + kExactSum) * dimension * dimension;
}

}  // namespace imk

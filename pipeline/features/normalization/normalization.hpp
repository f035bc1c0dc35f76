#pragma once

#include <tuple>
#include <vector>

#include "pipeline/arrays/exact_sum.hpp"
#include "pipeline/arrays/multiply.hpp"

namespace imk {

enum class Scaling {
  kPerDimension,  // z-score
  kPca,           // the leading principal components, at their own variances
  kWhole,         // one factor for all dimensions
};

// Centers descriptors and scales them to a total variance of 1, then appends their weighted position.
struct Normalization {
  std::vector<float> mean;
  Matrix projection;  // dimension x components, or a single row of factors, one for each dimension
  float position_weight = 0;

  [[nodiscard]] std::size_t dimension() const { return projection.columns + (position_weight > 0 ? 2 : 0); }
  // Each row of `raw` is a descriptor followed by its two coordinates. Reshapes `out`.
  void apply(const Matrix& raw, Matrix& out) const;
  // The same for descriptors and positions that lie apart.
  void apply(std::size_t rows, Strided<const float> descriptors, Strided<const float> positions, float* out) const;
  static auto fields(auto& self) { return std::tie(self.mean, self.projection, self.position_weight); }
};

// Collective. `local` is this rank's block of raw rows, which starts at a multiple of kChunkRows. `components` is used
// only by kPca.
Normalization fit_normalization(const Matrix& local, Scaling scaling, std::size_t components, double position_weight,
                                const Reduction& sum_over_ranks);

struct MeanAndCovariance {
  std::vector<float> mean;
  std::vector<double> covariance;  // dimension x dimension
};
MeanAndCovariance mean_and_covariance(const Matrix& local, const Reduction& sum_over_ranks);

// A factor for each dimension of the normalized descriptors. At strength 1 the factors even out the variances; the
// total variance and the positions stay as they are. Empty at strength 0.
std::vector<float> whitening_gains(const Matrix& local, const Normalization& normalization, double strength,
                                   const Reduction& sum_over_ranks);

// The memory that fitting kPca takes on a rank with this many threads.
double covariance_bytes(double dimension, double threads);

}  // namespace imk

#include "pipeline/features/normalization/set_basis.hpp"

#include <cmath>
#include <opencv2/core.hpp>

#include "pipeline/arrays/eigenvalues.hpp"
#include "pipeline/arrays/multiply.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/features/normalization/normalization.hpp"

namespace imk {
namespace {

// Caps each dimension's deviation at a few times the median of those that vary. Network outputs seldom reach the cap.
std::vector<float> gains_for(const MeanAndCovariance& moments) {
  constexpr double kMostOverMedian = 3, kRounding = 1e-6;
  const std::size_t width = moments.mean.size();
  std::vector<double> deviations(width);
  for (std::size_t k = 0; k < width; ++k) deviations[k] = std::sqrt(moments.covariance[k * width + k]);
  std::vector<double> varying = deviations;
  std::erase_if(varying, [least = kRounding * std::ranges::max(deviations)](double value) { return value <= least; });
  std::ranges::sort(varying);
  std::vector gains(width, 1.0F);
  for (std::size_t k = 0; k < width && !varying.empty(); ++k) {
    const double most = kMostOverMedian * varying[(varying.size() - 1) / 2];
    if (deviations[k] > most) gains[k] = static_cast<float>(most / deviations[k]);
  }
  return gains;
}

}  // namespace

void SetBasis::reduce(std::span<const float> descriptors, std::span<std::int8_t> steps) const {
  constexpr std::size_t kRowsOfTask = 96;
  const std::vector<Range> pieces = runs_of(descriptors.size() / axes.rows, kRowsOfTask);
  with_idle_threads(pieces.size(), [&](std::size_t piece) {
    thread_local Matrix offsets, components;
    const Range rows = pieces[piece];
    offsets.reshape(rows.size(), axes.rows);
    for (std::size_t r = 0; r < offsets.rows; ++r) {
      const float* descriptor = &descriptors[(rows.first + r) * axes.rows];
      for (std::size_t k = 0; k < axes.rows; ++k) offsets.at(r)[k] = descriptor[k] * gains[k] - center[k];
    }
    multiply(offsets, axes, components);
    cv::Mat values(1, static_cast<int>(components.values.size()), CV_32F, components.values.data());
    values = cv::min(cv::max(values, -reach), reach);
    values.convertTo(cv::Mat(values.size(), CV_8S, &steps[rows.first * axes.columns]), CV_8S, 1.0 / kQuantum / reach);
  });
}

SetBasis SetBasis::stand_in(std::size_t width, std::size_t components) {
  SetBasis basis{
      .gains = std::vector(width, 1.0F), .center = std::vector<float>(width), .axes = Matrix(width, components)};
  for (std::size_t c = 0; c < components; ++c) basis.axes.at(c)[c] = 1;
  return basis;
}

SetBasis SetBasis::fitted(const Matrix& sample, std::size_t components, const Reduction& sum_over_ranks) {
  // The reach, in deviations of the first component. A descriptor that is clamped there is still far from the rest.
  constexpr double kDeviations = 8;
  MeanAndCovariance moments = mean_and_covariance(sample, sum_over_ranks);
  SetBasis basis{.gains = gains_for(moments), .center = moments.mean};
  const std::size_t width = basis.gains.size();
  for (std::size_t row = 0; row < width; ++row) {
    basis.center[row] *= basis.gains[row];
    for (std::size_t k = 0; k < width; ++k) moments.covariance[row * width + k] *= basis.gains[row] * basis.gains[k];
  }
  const Eigenpairs pairs = leading_eigenpairs(moments.covariance, width, components);
  basis.axes = transpose_of(pairs.vectors);
  if (pairs.values[0] > 0) basis.reach = static_cast<float>(kDeviations * std::sqrt(pairs.values[0]));
  return basis;
}

}  // namespace imk

#include "pipeline/features/normalization/basis.hpp"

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

void Basis::project(std::span<const float> descriptors, Matrix& components) const {
  thread_local Matrix offsets;
  offsets.reshape(descriptors.size() / axes.rows, axes.rows);
  for (std::size_t r = 0; r < offsets.rows; ++r) {
    const float* descriptor = &descriptors[r * axes.rows];
    for (std::size_t k = 0; k < axes.rows; ++k) offsets.at(r)[k] = descriptor[k] * gains[k] - center[k];
  }
  multiply(offsets, axes, components);
}

void Basis::project_to_steps(std::span<const float> descriptors, std::span<std::int8_t> steps) const {
  constexpr std::size_t kRowsOfTask = 96;
  const std::vector<Range> pieces = runs_of(descriptors.size() / axes.rows, kRowsOfTask);
  with_idle_threads(pieces.size(), [&](std::size_t piece) {
    thread_local Matrix components;
    const Range rows = pieces[piece];
    project(descriptors.subspan(rows.first * axes.rows, rows.size() * axes.rows), components);
    cv::Mat values(1, static_cast<int>(components.values.size()), CV_32F, components.values.data());
    values = cv::min(cv::max(values, -reach), reach);
    values.convertTo(cv::Mat(values.size(), CV_8S, &steps[rows.first * axes.columns]), CV_8S, 1.0 / kQuantum / reach);
  });
}

Basis Basis::stand_in(std::size_t width, std::size_t components, bool of_cells) {
  Basis basis{
      .gains = std::vector(width, 1.0F), .center = std::vector<float>(width), .axes = Matrix(width, components)};
  for (std::size_t c = 0; c < components; ++c) basis.axes.at(c)[c] = 1;
  if (of_cells) basis.deviations.assign(components, 1 / std::sqrt(static_cast<float>(width)));  // of a unit vector
  return basis;
}

Basis Basis::fitted_to(const Matrix& sample, const Reduction& sum_over_ranks) const {
  // The reach of sets, in deviations of the first component. A descriptor that is clamped there is still far from the
  // rest.
  constexpr double kDeviations = 8;
  // Cells have unit length. A component that hardly varies in the sample keeps this range for other images.
  constexpr double kLeastCellVariance = 1e-8;
  const bool of_cells = !deviations.empty();
  const std::size_t width = axes.rows;
  MeanAndCovariance moments = mean_and_covariance(sample, sum_over_ranks);
  Basis basis{.gains = of_cells ? std::vector(width, 1.0F) : gains_for(moments), .center = moments.mean};
  for (std::size_t row = 0; row < width; ++row) {
    basis.center[row] *= basis.gains[row];
    for (std::size_t k = 0; k < width; ++k) moments.covariance[row * width + k] *= basis.gains[row] * basis.gains[k];
  }
  const Eigenpairs pairs = leading_eigenpairs(moments.covariance, width, axes.columns);
  basis.axes = transpose_of(pairs.vectors);
  if (of_cells) {
    for (const double variance : pairs.values) {
      basis.deviations.push_back(static_cast<float>(std::sqrt(std::max(variance, kLeastCellVariance))));
    }
  } else if (pairs.values[0] > 0) {
    basis.reach = static_cast<float>(kDeviations * std::sqrt(pairs.values[0]));
  }
  return basis;
}

}  // namespace imk

#include "pipeline/features/set_basis.hpp"

#include <cmath>
#include <opencv2/core.hpp>

#include "pipeline/arrays/multiply.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/features/normalization.hpp"

namespace imk {

void SetBasis::reduce(std::span<const float> descriptors, std::span<std::int8_t> steps) const {
  constexpr std::size_t kRowsOfPiece = 96;
  const std::vector<Range> pieces = runs_of(descriptors.size() / axes.rows, kRowsOfPiece);
  with_idle_threads(pieces.size(), [&](std::size_t piece) {
    thread_local Matrix offsets, components;
    const Range rows = pieces[piece];
    offsets.reshape(rows.size(), axes.rows);
    for (std::size_t r = 0; r < offsets.rows; ++r) {
      const float* descriptor = &descriptors[(rows.first + r) * axes.rows];
      std::transform(descriptor, descriptor + axes.rows, center.begin(), offsets.at(r), std::minus<>());
    }
    multiply(offsets, axes, components);
    cv::Mat values(1, static_cast<int>(components.values.size()), CV_32F, components.values.data());
    values = cv::min(cv::max(values, -reach), reach);
    values.convertTo(cv::Mat(values.size(), CV_8S, &steps[rows.first * axes.columns]), CV_8S, 1.0 / kQuantum / reach);
  });
}

SetBasis SetBasis::stand_in(std::size_t width, std::size_t components) {
  SetBasis basis{.center = std::vector<float>(width), .axes = Matrix(width, components)};
  for (std::size_t c = 0; c < components; ++c) basis.axes.at(c)[c] = 1;
  return basis;
}

SetBasis SetBasis::fitted(const Matrix& sample, std::size_t components, const Reduction& sum_over_ranks) {
  constexpr double kDeviations = 8;  // of the first component. A descriptor beyond them is still far from the rest.
  const PrincipalComponents found = principal_components(sample, components, sum_over_ranks);
  const auto reach = static_cast<float>(kDeviations * found.first_deviation);
  return {.center = found.mean, .axes = transpose_of(found.axes), .reach = reach > 0 ? reach : 1};
}

}  // namespace imk

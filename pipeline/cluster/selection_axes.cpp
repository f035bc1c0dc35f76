#include "pipeline/cluster/selection_axes.hpp"

#include <cmath>

#include "pipeline/arrays/eigenvalues.hpp"
#include "pipeline/arrays/moments.hpp"
#include "pipeline/arrays/multiply.hpp"
#include "pipeline/arrays/reshaping.hpp"

namespace imk {
namespace {

void subtract_mean(Matrix& rows) {
  if (rows.rows == 0) return;
  const std::vector<float> mean = moments_of(rows.values, rows.columns).means;
  for (std::size_t r = 0; r < rows.rows; ++r) std::ranges::transform(rows.row(r), mean, rows.at(r), std::minus<>());
}

}  // namespace

Matrix axes_by_variance(Matrix selections, std::size_t count) {
  subtract_mean(selections);
  return transpose_of(leading_span(scatter_of(selections), count));
}

Matrix axes_by_class(Matrix selections, const Targets& labels, std::size_t count) {
  constexpr float kTotalWeight = 0.05F;
  subtract_mean(selections);
  // With a row sqrt(n / kTotalWeight) * mean for each class of n images, the scatter of all rows is B / kTotalWeight +
  // T.
  const Indices sizes = labels.counts();
  Matrix of_classes(sizes.size(), selections.columns);
  for (std::size_t image = 0; image < selections.rows; ++image) {
    for (const int label : labels.of(image)) {
      const float weight = 1 / std::sqrt(kTotalWeight * static_cast<float>(sizes[label]));
      for (std::size_t k = 0; k < selections.columns; ++k) of_classes.at(label)[k] += weight * selections.at(image)[k];
    }
  }
  append_rows(selections, of_classes);
  return transpose_of(leading_span(scatter_of(selections), count));
}

}  // namespace imk

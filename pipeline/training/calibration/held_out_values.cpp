#include "pipeline/training/calibration/held_out_values.hpp"

#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/svm/calibration/rescaling.hpp"
#include "pipeline/svm/precomputed.hpp"

namespace imk {

void HeldOutValues::add(const Indices& more, const Matrix& their_values, std::size_t random_count, double size_ratio) {
  std::ranges::copy(indices_in({images.size(), images.size() + random_count}), std::back_inserter(random_rows));
  images.insert(images.end(), more.begin(), more.end());
  size_ratios.resize(images.size(), size_ratio);
  append_rows(values, their_values);
}

Confidence HeldOutValues::confidence(const Dataset& dataset, const Calibration& rule, bool balanced,
                                     const Indices& positive) const {
  if (images.empty()) return {.calibration = rule, .operating_point = {positive}};
  const Matrix random = rows_of(values, random_rows);
  const Calibration calibration =
      refit_calibration(rule, random, dataset.labels.subset(pick(images, random_rows)), balanced);
  Confidence found{calibration, Familiarity::of_held_out(random, random.rows)};
  if (positive.empty()) return found;
  // A threshold lies far out among the values, so it must allow for their wider spread under the fit's own SVMs.
  Matrix at_full_size = values;
  const std::vector<double> means = ColumnMoments(random).means;
  for (std::size_t r = 0; r < values.rows; ++r) {
    const double growth = std::pow(size_ratios[r], spreading_power);
    for (std::size_t c = 0; c < values.columns; ++c) {
      float& value = at_full_size.at(r)[c];
      if (value > kAbsentClass) value = static_cast<float>(means[c] + growth * (value - means[c]));
    }
  }
  found.operating_point =
      OperatingPoint::of_held_out(positive, calibration, at_full_size, dataset.labels.subset(images));
  return found;
}

}  // namespace imk

#pragma once

#include "pipeline/results/fit_result.hpp"

namespace imk {

// Decision values of training images, from models that were made without those images.
struct HeldOutValues {
  // The first `random_count` of the new images were drawn at random, and the others for being positive. The fit has
  // `size_ratio` times as many training images as the SVMs that judged the new images.
  void add(const Indices& more, const Matrix& their_values, std::size_t random_count, double size_ratio);
  // For the root. The result keeps the labels that `rule` gives, and has no threshold yet.
  [[nodiscard]] Confidence confidence(const Dataset& dataset, const Calibration& rule, bool balanced,
                                      const Indices& positive) const;

  Indices images;
  Matrix values;                    // images x classes, on the root
  std::vector<double> size_ratios;  // of each image
  double spreading_power = 0;       // as in NestedTuning
  Indices random_rows;              // of the images that were drawn at random, and so stand for all training images
};

}  // namespace imk

#pragma once

#include <deque>

#include "pipeline/stages/fitting/fit.hpp"

namespace imk {

// What the folds made of every held-out image, in corpus order.
struct HeldOut {
  Indices images;
  std::vector<int> labels;
  std::vector<std::span<const float>> decisions;  // rows of the folds' own matrices
  Indices predicted;
  std::vector<double> probabilities;  // of the predicted class

  // Each image's decision value for one class.
  [[nodiscard]] std::vector<float> values_of(std::size_t label) const;
};

// For the first rank, once every fold has its decisions.
HeldOut held_out_results(std::deque<Fit>& folds);

// results.json and predictions.csv, once every fold has its machines and decisions.
void write_results(std::deque<Fit>& folds, const HeldOut& held_out);

}  // namespace imk

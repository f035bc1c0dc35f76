#pragma once

#include <deque>

#include "pipeline/stages/fitting/fit.hpp"

namespace imk {

// What the folds made of every held-out image, in corpus order.
struct HeldOut {
  Indices images;
  std::vector<int> labels;
  Matrix decisions;
  Indices predicted;
  std::vector<double> probabilities;  // of the predicted class
};

// Collective, unless every fold has its decisions already.
HeldOut held_out_results(std::deque<Fit>& folds);

// results.json and predictions.csv, once every fold has its machines and decisions.
void write_results(std::deque<Fit>& folds, const HeldOut& held_out);

}  // namespace imk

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

// results.json and predictions.csv.
void write_results(std::deque<Fit>& folds, const HeldOut& held_out, const Plan& plan);

// images.csv. Before extraction there is no `store`, and the points stay blank.
void write_image_list(const io::Path& path, const io::Entries& entries, const FeatureStore* store,
                      const std::vector<std::string>& dropped_classes);

}  // namespace imk

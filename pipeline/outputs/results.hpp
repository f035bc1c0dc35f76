#pragma once

#include <deque>

#include "pipeline/training/fit.hpp"

namespace imk {

// What the folds made of every held-out image, in corpus order.
struct HeldOut {
  Indices images;
  Targets labels, predicted;
  std::vector<std::span<const float>> decisions;           // rows of the folds' own matrices
  std::vector<float> scores;                               // the decision value of the likeliest class
  std::vector<double> probabilities, label_probabilities;  // of what was predicted, and of the image's own labels

  [[nodiscard]] bool is_right(std::size_t row) const { return same_labels(labels.of(row), predicted.of(row)); }
  // Each image's decision value for one class.
  [[nodiscard]] std::vector<float> values_of(std::size_t label) const;
  // All rows, the most doubtful label first.
  [[nodiscard]] Indices by_doubt() const;
};

// Whether its results need the model's own calibration: a split's one fold is the model, and the report shows that
// model's probabilities. Among several labels, the likeliest depends on them too.
bool speaks_as_model(const Fit& fold);

// For the first rank, once every fold has its decisions, and its confidence if it speaks as the model.
HeldOut held_out_results(std::deque<Fit>& folds);

// results.json, predictions.csv and suspects.csv, once every fold has its machines and decisions.
void write_results(std::deque<Fit>& folds, const HeldOut& held_out);

}  // namespace imk

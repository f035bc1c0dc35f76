#pragma once

#include "pipeline/outputs/held_out.hpp"

namespace imk {

// What the report needs of an evaluation, beyond results.json. `held_out` is distributed, and the rest is on the root.
struct Evaluation {
  std::vector<HeldOutImage> held_out;  // without their probabilities
  std::vector<ClassScores> classes;
  std::optional<ClassScores> flagging;
  std::vector<ConfidenceBin> confidence;
};

// Collective. Writes results.json, predictions.csv, probabilities.csv and suspects.csv. Every fold must have its
// decisions and its baseline.
Evaluation write_results(Folds folds);

}  // namespace imk

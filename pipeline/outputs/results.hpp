#pragma once

#include "pipeline/outputs/held_out.hpp"

namespace imk {

// What the report needs of an evaluation, beyond results.json. But for the images, it is on the first rank.
struct Evaluation {
  std::vector<HeldOutImage> held_out;  // without their probabilities
  std::vector<ClassScores> classes;
  std::optional<ClassScores> flagging;
  std::vector<ConfidenceBin> confidence;
};

// Collective. results.json and the tables of held-out images. Every fold must have its decisions and its baseline.
Evaluation write_results(Folds folds);

}  // namespace imk

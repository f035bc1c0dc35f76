#pragma once

#include "pipeline/outputs/scores.hpp"
#include "pipeline/results/fit_result.hpp"

// What the folds made of their held-out images. The functions are collective.
namespace imk {

struct HeldOutImage {
  std::size_t image = 0, entry = 0;  // its numbers in the dataset and in the corpus
  ScoredImage scored;
  float score = 0;                                // the decision value of the likeliest class
  double probability = 0, label_probability = 0;  // of what was predicted, and of the image's own labels
  double positive_score = 0;                      // under --positive
  bool baseline_is_right = false;

  [[nodiscard]] bool right() const { return scored.right(); }
  // The most doubtful label comes first.
  [[nodiscard]] std::pair<double, std::size_t> turn_by_doubt() const { return {label_probability, entry}; }

  static auto fields(auto& self) {
    return std::tie(self.image, self.entry, self.scored, self.score, self.probability, self.label_probability,
                    self.positive_score, self.baseline_is_right);
  }
};

struct HeldOut {
  // Each lies on the rank that has its entry, in the corpus's order.
  std::vector<HeldOutImage> images;
  Scores baseline;
};

double accuracy_of(const FitResult& fold);
HeldOut held_out_results(Folds folds);

// Calls `visit` for each class on one rank, with the class's decision value and the labels of every held-out image.
// Ranks take the classes in order.
using VisitClass = std::function<void(std::size_t label, const std::vector<float>& values, const Targets& labels)>;
void for_each_class(Folds folds, const VisitClass& visit);

}  // namespace imk

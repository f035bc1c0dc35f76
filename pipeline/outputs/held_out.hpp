#pragma once

#include "pipeline/outputs/scores.hpp"
#include "pipeline/results/fit_result.hpp"

// Each fold's predictions for its held-out images. The functions are collective.
namespace imk {

// An image whose labels may be wrong. The image with the least probable labels sorts first.
struct Suspect {
  double label_probability = 0;
  std::size_t entry = 0, image = 0;

  auto operator<=>(const Suspect&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct HeldOutImage {
  std::size_t image = 0, entry = 0;  // its numbers in the dataset and in the corpus
  ScoredImage scored;
  float score = 0;                                // the decision value of the likeliest class
  double probability = 0, label_probability = 0;  // of the predicted labels, and of the true labels
  double positive_score = 0;                      // the probability of the classes that --positive names
  bool baseline_is_right = false;

  [[nodiscard]] bool right() const { return scored.right(); }
  [[nodiscard]] Suspect as_suspect() const { return {label_probability, entry, image}; }

  static auto fields(auto& self) {
    return std::tie(self.image, self.entry, self.scored, self.score, self.probability, self.label_probability,
                    self.positive_score, self.baseline_is_right);
  }
};

struct HeldOut {
  // The images whose entries are on this rank, in the corpus's order.
  std::vector<HeldOutImage> images;
  Scores baseline;
};

double accuracy_of(const FitResult& fold);
HeldOut held_out_results(Folds folds);

// Calls `visit` once for each class, with that class's decision values and the labels of all held-out images. Each rank
// visits its block of the classes, in order.
using VisitClass = std::function<void(std::size_t label, const std::vector<float>& values, const Targets& labels)>;
void for_each_class(Folds folds, const VisitClass& visit);

}  // namespace imk

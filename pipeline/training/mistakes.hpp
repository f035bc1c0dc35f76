#pragma once

#include "pipeline/model/evidence.hpp"
#include "pipeline/training/fit.hpp"

namespace imk {

constexpr std::size_t kWorstMistakes = 12, kSurestExamples = 6;

// A held-out image that got wrong labels, and why. Or one that is shown for being right.
struct Mistake {
  std::size_t row = 0;  // among the fit's test images
  double label_probability = 0;
  Indices classes;                 // one that was missed, and then one that was wrongly given, where it has such
  std::vector<Evidence> evidence;  // for each of those
  std::size_t similar = 0;         // the most similar support image, among the fit's training images
  double similarity = -HUGE_VAL;   // stays so where there is no support
  bool is_right = false;           // its one class is then its own
  std::size_t image = 0, similar_image = 0;  // those two, by their numbers in the dataset

  static auto fields(auto& self) {
    return std::tie(self.row, self.label_probability, self.classes, self.evidence, self.similar, self.similarity,
                    self.is_right);
  }
};

// Whether its examples are sets or bags, whose evidence needs names as well as places.
bool has_sets_or_bags(const Fit& fit);

// Collective. Those in which the fit is surest, worst first, and one of a unit at most. For sets and bags, the
// surest right one of a few classes follows. They are stored, so that a later report need not read the support again.
std::vector<Mistake> worst_mistakes(Fit& fit);

}  // namespace imk
